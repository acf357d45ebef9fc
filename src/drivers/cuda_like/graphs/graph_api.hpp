#pragma once

// What Muster uses of CUDA's graphs.

#include <cstdint>
#include <vector>

#include "drivers/cuda_like/api.hpp"

namespace muster::cuda_like {

using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
using ExecutableHandle = struct OpaqueExecutable*;
using KernelHandle = struct OpaqueKernel*;

namespace node_types {
enum Number : int { kernel = 0, copy = 1, fill = 2, host = 3, event_record = 7 };
}

struct KernelNode {
    FunctionHandle function = nullptr;
    unsigned grid[3] = {1, 1, 1};
    unsigned group[3] = {1, 1, 1};
    unsigned shared_bytes = 0;
    void** arguments = nullptr;
    void** extra = nullptr;
    KernelHandle kernel = nullptr;  ///< in place of `function`
    ContextHandle context = nullptr;
};

struct HostNode {
    void (*function)(void*) = nullptr;
    void* argument = nullptr;
};

struct EdgeData {
    std::uint8_t bytes[8];
};

struct GraphApi {
    Call<GraphHandle*, unsigned> create;
    Call<GraphHandle> destroy;
    Call<NodeHandle*, GraphHandle, const NodeHandle*, std::size_t, const KernelNode*> add_kernel;
    Call<StreamHandle, GraphHandle, const NodeHandle*, const EdgeData*, std::size_t, int> begin_capture;
    Call<StreamHandle, GraphHandle*> end_capture;
    Call<ExecutableHandle*, GraphHandle, unsigned long long> instantiate;
    Call<ExecutableHandle, NodeHandle, const KernelNode*> update_kernel;
    Call<ExecutableHandle, StreamHandle> launch;
    Call<ExecutableHandle> destroy_executable;
    Call<GraphHandle, NodeHandle*, std::size_t*> nodes;

    // For other libraries' graphs.
    Call<NodeHandle, int*> node_type;
    Call<NodeHandle, NodeHandle*, std::size_t*> dependencies;
    Call<NodeHandle, NodeHandle*, EdgeData*, std::size_t*> dependencies_with_data;
    Call<NodeHandle, KernelNode*> kernel_of;
    Call<NodeHandle, HostNode*> host_function_of;
    Call<NodeHandle, EventHandle*> event_of;
    Call<const char**, FunctionHandle> function_name;
    Call<const char**, KernelHandle> kernel_name;

    /// Throws ErrorCode::device_error.
    std::vector<NodeHandle> nodes_of(GraphHandle graph) const;
};

/// The optional ones came with CUDA 12.3.
template <class Visitor>
void visit_graph_symbols(GraphApi& api, Visitor& visitor) {
    visitor.required(api.create, "cuGraphCreate");
    visitor.required(api.destroy, "cuGraphDestroy");
    visitor.required(api.add_kernel, "cuGraphAddKernelNode_v2");
    visitor.optional(api.begin_capture, "cuStreamBeginCaptureToGraph");
    visitor.required(api.end_capture, "cuStreamEndCapture");
    visitor.required(api.instantiate, "cuGraphInstantiateWithFlags");
    visitor.required(api.update_kernel, "cuGraphExecKernelNodeSetParams_v2");
    visitor.required(api.launch, "cuGraphLaunch");
    visitor.required(api.destroy_executable, "cuGraphExecDestroy");
    visitor.required(api.nodes, "cuGraphGetNodes");
    visitor.required(api.node_type, "cuGraphNodeGetType");
    visitor.required(api.dependencies, "cuGraphNodeGetDependencies");
    visitor.optional(api.dependencies_with_data, "cuGraphNodeGetDependencies_v2");
    visitor.required(api.kernel_of, "cuGraphKernelNodeGetParams_v2");
    visitor.required(api.host_function_of, "cuGraphHostNodeGetParams");
    visitor.required(api.event_of, "cuGraphEventRecordNodeGetEvent");
    visitor.optional(api.function_name, "cuFuncGetName");
    visitor.optional(api.kernel_name, "cuKernelGetName");
}

inline std::vector<NodeHandle> GraphApi::nodes_of(GraphHandle graph) const {
    std::size_t count = 0;
    ask(nodes, graph, nullptr, &count);
    std::vector<NodeHandle> handles(count);
    if (count > 0) ask(nodes, graph, handles.data(), &count);
    return handles;
}

}  // namespace muster::cuda_like
