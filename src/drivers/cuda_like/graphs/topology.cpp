#include "drivers/cuda_like/graphs/topology.hpp"

#include <vector>

#include "sys/shared_library.hpp"

namespace muster::cuda_like {
namespace {

std::vector<NodeHandle> dependencies_of(const GraphApi& api, NodeHandle node) {
    size_t count = 0;
    std::vector<NodeHandle> nodes;
    if (!api.dependencies_with_data) {
        ask(api.dependencies, node, nullptr, &count);
        nodes.resize(count);
        if (count > 0) ask(api.dependencies, node, nodes.data(), &count);
        return nodes;
    }
    // Where an edge has data, as for a programmatic launch, the driver refuses a query that would lose it.
    ask(api.dependencies_with_data, node, nullptr, nullptr, &count);
    nodes.resize(count);
    std::vector<EdgeData> edges(count);
    if (count > 0) ask(api.dependencies_with_data, node, nodes.data(), edges.data(), &count);
    return nodes;
}

/// Empty if the driver does not say.
std::string kernel_name_of(const GraphApi& api, NodeHandle node) {
    KernelNode kernel;
    const char* name = nullptr;
    if (api.kernel_of(node, &kernel) != 0) return {};
    if (kernel.function != nullptr && api.function_name) {
        api.function_name(&name, kernel.function);
    } else if (kernel.kernel != nullptr && api.kernel_name) {
        api.kernel_name(&name, kernel.kernel);
    }
    return name != nullptr ? demangled(name) : "";
}

void describe_node(const GraphApi& api, NodeHandle handle, GraphNode& node) {
    int type = 0;
    ask(api.node_type, handle, &type);
    switch (type) {
        case node_types::kernel: node.name = kernel_name_of(api, handle); break;
        case node_types::copy: node.kind = GraphNode::Kind::copy; break;
        case node_types::fill: node.kind = GraphNode::Kind::fill; break;
        case node_types::host: {
            HostNode host;
            ask(api.host_function_of, handle, &host);
            node.kind = GraphNode::Kind::host_function;
            node.function = reinterpret_cast<std::uintptr_t>(host.function);
            node.name = function_name(reinterpret_cast<const void*>(host.function));
            break;
        }
        case node_types::event_record: {
            EventHandle event = nullptr;
            ask(api.event_of, handle, &event);
            node.kind = GraphNode::Kind::event_record;
            node.event = reinterpret_cast<std::uintptr_t>(event);
            break;
        }
        default: node.kind = GraphNode::Kind::other;
    }
}

}  // namespace

std::uint64_t id_of(const cupti::Api& cupti, NodeHandle node) {
    std::uint64_t id = 0;
    ask(cupti.node_id, node, &id);
    return id;
}

GraphRecord read_topology(const GraphApi& api, const cupti::Api& cupti, GraphHandle graph, std::uint32_t executable) {
    const auto published = [&](NodeHandle node) {
        return node_id(executable, static_cast<std::uint32_t>(id_of(cupti, node)));
    };
    GraphRecord record{.id = executable, .is_foreign = true};
    for (NodeHandle handle : api.nodes_of(graph)) {
        GraphNode& node = record.nodes.emplace_back();
        node.id = published(handle);
        for (NodeHandle dependency : dependencies_of(api, handle)) node.predecessors.push_back(published(dependency));
        describe_node(api, handle, node);
    }
    return record;
}

}  // namespace muster::cuda_like
