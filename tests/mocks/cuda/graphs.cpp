#include <algorithm>
#include <atomic>

#include "mocks/cuda/for_libraries.hpp"

namespace mock {
namespace {

std::atomic<Observer*> observer = nullptr;
std::atomic<std::uint32_t> last_correlation = 0;
thread_local std::uint32_t correlation = 0;

struct KernelParameters {
    Function* function;
    unsigned grid[3], group[3], shared_bytes;
    void** arguments;
    void** extra;
    void* kernel;
    Card* context;
};

struct HostParameters {
    void (*function)(void*);
    void* argument;
};

template <class T>
std::shared_ptr<T> new_graph() {
    auto graph = std::make_shared<T>();
    graph->id = static_cast<std::uint32_t>(++counter("graph_ids"));
    return graph;
}

Graph& graph_of(Graph* graph) { return *shared(graph, "graphs"); }

Work work_of(const KernelParameters& p) {
    return kernel_work({p.function,
                        {p.grid[0], p.grid[1], p.grid[2]},
                        {p.group[0], p.group[1], p.group[2]},
                        p.shared_bytes,
                        p.arguments});
}

void give_nodes(const std::vector<Node*>& all, Node** nodes, size_t* count) {
    if (nodes != nullptr) std::copy_n(all.begin(), std::min(*count, all.size()), nodes);
    *count = nodes != nullptr ? std::min(*count, all.size()) : all.size();
}

void begin_capture(Stream* handle, int mode) {
    Stream& stream = stream_of(handle);
    need(!stream.capture.graph, illegal_state);
    stream.capture = {new_graph<Graph>(), {}, mode, std::this_thread::get_id()};
}

void begin_capture_to(Stream* handle, Graph* graph, Node** dependencies, const void*, size_t count, int mode) {
    begin_capture(handle, mode);
    handle->capture.graph = shared(graph, "graphs");
    handle->capture.tails = {dependencies, dependencies + count};
}

void end_capture(Stream* handle, Graph** graph) {
    Stream& stream = stream_of(handle);
    need(stream.capture.graph != nullptr, illegal_state);
    need(stream.capture.mode == 2 || stream.capture.thread == std::this_thread::get_id(), capture_wrong_thread);
    const Stream::Capture capture = std::move(stream.capture);
    stream.capture = {};
    *graph = nullptr;
    objects().erase(capture.graph.get());
    need(!capture.is_invalidated, capture_invalidated);
    *graph = adopt("graphs", stream.card, capture.graph);
}

void create_graph(Graph** graph, unsigned) { *graph = adopt("graphs", &current(), new_graph<Graph>()); }

void destroy_graph(Graph* graph) {
    object_of(graph, "graphs");
    objects().erase(graph);
}

void add_empty_node(Node** node, Graph* graph, Node** dependencies, size_t count) {
    *node = graph_of(graph).add({}, {dependencies, dependencies + count});
}

void add_kernel_node(Node** node, Graph* graph, Node** dependencies, size_t count, const KernelParameters* parameters) {
    *node = graph_of(graph).add(work_of(*parameters), {dependencies, dependencies + count});
}

void add_host_node(Node** node, Graph* graph, Node** dependencies, size_t count, const HostParameters* parameters) {
    const auto [function, argument] = *parameters;
    const auto run = [host = *parameters] { host.function(host.argument); };
    *node = graph_of(graph).add({.type = Work::host, .run = run, .host_function = function, .host_argument = argument},
                                {dependencies, dependencies + count});
}

void add_event_node(Node** node, Graph* graph, Node** dependencies, size_t count, Event* event) {
    *node = graph_of(graph).add({.type = Work::event_record, .event = event}, {dependencies, dependencies + count});
}

void graph_nodes(Graph* graph, Node** nodes, size_t* count) {
    std::vector<Node*> all;
    for (Node& node : graph_of(graph).nodes) all.push_back(&node);
    std::ranges::reverse(all);  // no order is promised
    give_nodes(all, nodes, count);
}

void node_dependencies(Node* node, Node** nodes, size_t* count) { give_nodes(node->dependencies, nodes, count); }

void node_dependencies_with_data(Node* node, Node** nodes, std::uint64_t* edges, size_t* count) {
    node_dependencies(node, nodes, count);
    if (edges != nullptr) std::fill_n(edges, *count, 0);
}

void node_type(Node* node, int* type) { *type = node->work.type; }

void kernel_parameters(Node* node, KernelParameters* parameters) {
    need(node->work.type == Work::kernel, invalid_value);
    *parameters = {node->work.function};
}

void host_parameters(Node* node, HostParameters* parameters) {
    need(node->work.type == Work::host, invalid_value);
    *parameters = {node->work.host_function, node->work.host_argument};
}

void node_event(Node* node, Event** event) {
    need(node->work.type == Work::event_record, invalid_value);
    *event = node->work.event;
}

void instantiate(Executable** handle, Graph* graph, unsigned long long) {
    object_of(graph, "graphs");
    Observer* const watching = observer;
    const auto executable = new_graph<Executable>();
    for (const Node& original : graph->nodes) {
        std::vector<Node*> dependencies;
        for (const Node* each : original.dependencies)
            dependencies.push_back(&executable->nodes[each->id & UINT32_MAX]);
        Node& clone = *executable->add(original.work, dependencies);
        executable->originals.push_back(&original);
        if (watching != nullptr && watching->renumbers_clones) clone.id += 1000;
        if (watching != nullptr) watching->cloned(original, clone);
    }
    executable->original = shared(graph, "graphs");
    *handle = adopt("executables", &current(), executable);
}

void destroy_executable(Executable* executable) {
    object_of(executable, "executables");
    objects().erase(executable);
}

void set_kernel_parameters(Executable* executable, Node* original, const KernelParameters* parameters) {
    object_of(executable, "executables");
    need(!executable->original.expired(), invalid_value);
    const auto found = std::ranges::find(executable->originals, original);
    need(found != executable->originals.end() && original->work.type == Work::kernel, invalid_value);
    executable->nodes[found - executable->originals.begin()].work = work_of(*parameters);
}

/// The last node goes as early as its dependencies let it, then the one before, so that a missing edge shows.
void add_in_perverse_order(const Node& node, std::vector<const Node*>& order) {
    if (std::ranges::find(order, &node) != order.end()) return;
    for (auto each = node.dependencies.rbegin(); each != node.dependencies.rend(); ++each)
        add_in_perverse_order(**each, order);
    order.push_back(&node);
}

void launch(Executable* executable, Stream* handle) {
    Stream& stream = stream_of(handle);
    need(object_of(executable, "executables").card == stream.card, invalid_value);
    std::vector<const Node*> order;
    for (auto node = executable->nodes.rbegin(); node != executable->nodes.rend(); ++node)
        add_in_perverse_order(*node, order);
    for (const Node* each : order) {
        enqueue_task(stream, [node = *each, &stream, id = correlation] {
            const auto start = Clock::now();
            node.work.run();
            if (Observer* const watching = observer) watching->ran(node, stream, id, start);
        });
    }
}

/// Tells the observer of a call. Its parameters are given as the struct that CUPTI has for them.
template <const char* Name, auto Function, class... Parameters>
int observed(Parameters... arguments) {
    const std::uint64_t words[] = {(std::uint64_t)arguments...};
    Observer* const watching = observer;
    Observer::Call call{Name, words, correlation = ++last_correlation, current_card};
    if (watching != nullptr) watching->called(call, false);
    call.result = serve(Name, [&] { Function(arguments...); });
    if (watching != nullptr) watching->called(call, true);
    return call.result;
}

void get_context(Card** context) { *context = current_card; }

constexpr char asking[] = "cuCtxGetCurrent";
constexpr char instantiating[] = "cuGraphInstantiateWithFlags";
constexpr char launching[] = "cuGraphLaunch";
constexpr char destroying[] = "cuGraphExecDestroy";

}  // namespace

void mockObserve(Observer* next) { observer = next; }

MOCK_EXPORT(cuGraphInstantiateWithFlags,
            &observed<instantiating, instantiate, Executable**, Graph*, unsigned long long>);
MOCK_EXPORT(cuCtxGetCurrent, &observed<asking, get_context, Card**>);
MOCK_EXPORT(cuGraphLaunch, &observed<launching, launch, Executable*, Stream*>);
MOCK_EXPORT(cuGraphExecDestroy, &observed<destroying, destroy_executable, Executable*>);
MOCK_CALL(cuStreamBeginCapture_v2, begin_capture);
MOCK_CALL(cuStreamEndCapture, end_capture);
MOCK_CALL(cuStreamBeginCaptureToGraph, begin_capture_to);
MOCK_CALL(cuGraphCreate, create_graph);
MOCK_CALL(cuGraphDestroy, destroy_graph);
MOCK_CALL(cuGraphAddEmptyNode, add_empty_node);
MOCK_CALL(cuGraphAddKernelNode_v2, add_kernel_node);
MOCK_CALL(cuGraphAddHostNode, add_host_node);
MOCK_CALL(cuGraphAddEventRecordNode, add_event_node);
MOCK_CALL(cuGraphGetNodes, graph_nodes);
MOCK_CALL(cuGraphNodeGetDependencies, node_dependencies);
MOCK_CALL(cuGraphNodeGetDependencies_v2, node_dependencies_with_data);
MOCK_CALL(cuGraphNodeGetType, node_type);
MOCK_CALL(cuGraphKernelNodeGetParams_v2, kernel_parameters);
MOCK_CALL(cuGraphHostNodeGetParams, host_parameters);
MOCK_CALL(cuGraphEventRecordNodeGetEvent, node_event);
MOCK_CALL(cuGraphExecKernelNodeSetParams_v2, set_kernel_parameters);

}  // namespace mock
