#include "schedule/analysis.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "exec/eager.hpp"
#include "muster/error.hpp"
#include "passes/passes.hpp"
#include "runtime/registry.hpp"

namespace muster::schedule {
namespace {

double bytes_of(const op::Type& type) { return static_cast<double>(type.bytes()); }

/// The graph's outputs become the function's or, if it stops short, whatever the remaining nodes would use.
void lower(ir::Graph& graph, const ir::Function& function, std::span<const op::Type> inputs) {
    ir::Variables variables(static_cast<size_t>(function.variable_count));
    for (size_t i = 0; i < inputs.size(); ++i)
        variables[function.inputs[i]].stored = graph.add_input(static_cast<int>(i), inputs[i]);

    auto node = function.nodes.begin();
    try {
        for (; node != function.nodes.end(); ++node) ir::lower_node(graph, *node, variables, [](const auto&) {});
    } catch (const ir::NeedsData&) {
        // The rest cannot be known yet.
    } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;  // the run will report any other
    }
    std::vector<int> wanted = function.outputs;
    for (; node != function.nodes.end(); ++node) wanted.insert(wanted.end(), node->inputs.begin(), node->inputs.end());
    for (const int variable : wanted) {
        if (variable != ir::absent && variables[variable].stored) graph.add_output(variables[variable].rounded());
    }
}

double peak_bytes(const ir::Graph& graph, const op::Values& order) {
    // Backwards, a value comes to life at its last use and ends where it is made. Inputs last throughout.
    std::vector<bool> is_live(graph.size());
    ir::Owners owners(graph);
    double live = 0;
    const auto use = [&](op::Value value) {
        if (!value || value.is_constant()) return;
        const op::Value owner = owners.of(value);
        if (!is_live[owner.id()]) live += bytes_of(owner.type());
        is_live[owner.id()] = true;
    };
    for (const op::Value value : order) {
        if (graph[value].input_index >= 0) use(value);
    }
    for (const op::Value value : graph.outputs()) use(value);
    double peak = live;
    for (auto value = order.rbegin(); value != order.rend(); ++value) {
        const ir::Node& node = graph[*value];
        if (!node.is_computed() || node.primitive.is_view()) continue;
        for (const op::Value input : node.inputs) use(input);
        peak = std::max(peak, live);
        live -= bytes_of(node.type);
    }
    return peak;
}

}  // namespace

Workload estimate(const ir::Function& function, std::span<const op::Type> inputs) {
    ir::ConstantPool constants(exec::evaluator(), {});
    ir::Graph graph(constants);
    lower(graph, function, inputs);
    passes::optimize(graph, runtime::host_device());

    Workload workload;
    double f64_flops = 0;
    std::map<const ir::Constant::Data*, double> weights;
    const op::Values order = graph.ancestry(graph.outputs());
    for (const op::Value value : order) {
        const ir::Node& node = graph[value];
        const double flops = node.flops();
        workload.flops += flops;
        workload.kernels += flops > 0 ? 1 : 0;
        if (node.type.dtype == DType::f64) f64_flops += flops;
        if (!node.constant) continue;
        weights[node.constant.data.get()] =
            static_cast<double>(node.constant.layout.extent().size()) * static_cast<double>(size_of(node.type.dtype));
    }
    if (2 * f64_flops > workload.flops) workload.dtype = DType::f64;
    for (const auto& [data, bytes] : weights) workload.weight_bytes += bytes;
    for (const op::Value output : graph.outputs()) workload.output_bytes += bytes_of(output.type());
    workload.working_bytes = peak_bytes(graph, order);
    return workload;
}

}  // namespace muster::schedule
