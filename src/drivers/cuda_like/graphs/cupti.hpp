#pragma once

// What Muster uses of CUPTI, NVIDIA's profiling library. Of its records only the beginnings are declared, which are the
// same in every version of CUDA 12 and 13.

#include <cstddef>
#include <cstdint>

#include "drivers/cuda_like/graphs/graph_api.hpp"

namespace muster::cuda_like::cupti {

using Subscriber = struct OpaqueSubscriber*;

enum Number : int {
    another_subscriber = 39,

    driver_domain = 1,
    resource_domain = 3,
    on_entry = 0,

    context_ending = 2,
    node_cloned = 20,

    instantiate = 513,
    instantiate_v2 = 578,
    instantiate_with_flags = 643,
    instantiate_with_parameters = 656,
    instantiate_with_parameters_per_thread = 657,
    launch = 514,
    launch_per_thread = 515,
    destroy_executable = 516,
    get_context = 304,

    copy_record = 1,
    fill_record = 2,
    kernel_record = 10,  ///< the kind that does not make kernels take turns
    host_record = 56,    ///< newer than CUDA 13.0
    forced_flush = 1,

    /// CUDA 12.6's. Before it, starting again after cuptiFinalize may crash a process that has graphs.
    first_version_to_finalize = 24,
};

struct DriverCall {
    int site;
    const char* name;
    const void* parameters;
    const Result* result;
    const char* symbol;
    ContextHandle context;
    std::uint32_t context_id;
    std::uint64_t* scratch;  ///< kept from entry to exit
    std::uint32_t correlation;
};

/// How the parameters of each call that instantiates begin. Those of the others begin with an executable.
struct Instantiation {
    ExecutableHandle* executable;
    GraphHandle graph;
};

struct Resource {
    ContextHandle context;
    StreamHandle stream;
    const void* descriptor;
};

struct GraphResource {
    GraphHandle graph;
    GraphHandle original_graph;
    NodeHandle node;
    NodeHandle original_node;
};

struct Record {
    int kind;
};

struct KernelRecord {
    int kind;
    std::uint32_t unused_1[3];
    std::uint64_t start, end, unused_2;
    std::uint32_t device, context, stream, unused_3[10], correlation;
    std::int64_t unused_4;
    const char* name;
    std::uint64_t unused_5[4], node;
    std::uint32_t unused_6, graph;
};

/// Of a copy or a fill.
struct MemoryRecord {
    int kind;
    std::uint32_t unused_1;
    std::uint64_t bytes, start, end;
    std::uint32_t device, context, stream, correlation;
    std::uint64_t unused_2[2], node;
    std::uint32_t graph;
};

struct HostRecord {
    int kind;
    std::uint32_t stream, context, device, correlation, graph;
    std::uint64_t node, unused, start, end;
};

using Callback = void (*)(void* user, int domain, std::uint32_t id, const void* data);
using BufferWanted = void (*)(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records);
using BufferFilled = void (*)(ContextHandle, std::uint32_t stream, std::uint8_t* buffer, std::size_t bytes,
                              std::size_t valid_bytes);

struct Api {
    Call<Subscriber*, Callback, void*> subscribe;
    Call<Subscriber> unsubscribe;
    Call<std::uint32_t, Subscriber, int, std::uint32_t> enable_callback;
    Call<BufferWanted, BufferFilled> register_buffers;
    Call<int> enable_records;
    Call<int> disable_records;
    Call<std::uint32_t> flush;
    Call<std::uint8_t*, std::size_t, Record**> next_record;
    Call<ContextHandle, std::uint32_t, std::size_t*> dropped_records;
    Call<std::uint64_t*> timestamp;
    Call<NodeHandle, std::uint64_t*> node_id;
    Call<ExecutableHandle, std::uint32_t*> executable_id;
    Call<std::uint32_t*> version;
    Call<> finalize;
};

template <class Visitor>
void visit_symbols(Api& api, Visitor& visitor) {
    visitor.required(api.subscribe, "cuptiSubscribe");
    visitor.required(api.unsubscribe, "cuptiUnsubscribe");
    visitor.required(api.enable_callback, "cuptiEnableCallback");
    visitor.required(api.register_buffers, "cuptiActivityRegisterCallbacks");
    visitor.required(api.enable_records, "cuptiActivityEnable");
    visitor.required(api.disable_records, "cuptiActivityDisable");
    visitor.required(api.flush, "cuptiActivityFlushAll");
    visitor.required(api.next_record, "cuptiActivityGetNextRecord");
    visitor.required(api.dropped_records, "cuptiActivityGetNumDroppedRecords");
    visitor.required(api.timestamp, "cuptiGetTimestamp");
    visitor.required(api.node_id, "cuptiGetGraphNodeId");
    visitor.optional(api.executable_id, "cuptiGetGraphExecId");
    visitor.optional(api.version, "cuptiGetVersion");
    visitor.optional(api.finalize, "cuptiFinalize");
}

}  // namespace muster::cuda_like::cupti
