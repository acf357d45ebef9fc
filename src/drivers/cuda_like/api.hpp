#pragma once

// What Muster uses of CUDA's driver API and of HIP, which differ in little but their names. symbols.hpp has those.

#include <array>
#include <cstddef>
#include <string>
#include "drivers/cuda_like/call.hpp"
#include "hal/diagnosis.hpp"

namespace muster::cuda_like {

using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;

/// The numbers are the same in both APIs.
namespace results {
constexpr Result out_of_memory = 2;
constexpr Result not_initialized = 3;
constexpr Result stub_library = 34;
constexpr Result insufficient_driver = 35;
constexpr Result no_device = 100;
constexpr Result invalid_device = 101;
constexpr Result not_ready = 600;
constexpr Result system_not_ready = 802;
constexpr Result driver_mismatch = 803;
constexpr Result compatibility_unsupported = 804;
}  // namespace results

constexpr unsigned non_blocking_stream = 1;
constexpr unsigned blocking_event = 1;
constexpr int ordinal_of_pointer = 9;
constexpr int relaxed_capture = 2;
constexpr int function_group_size = 0;

/// Such as "out of memory (error 2)". The words are Muster's, because a link-only stub has none.
std::string describe(Result result);

/// Whether a context that has returned this can do no more work.
bool is_fatal(Result result);

[[noreturn]] void throw_refusal(Result result, const char* call);

/// For a query that needs no context. Throws ErrorCode::device_error if it fails.
template <class... Parameters, class... Arguments>
void ask(const Call<Parameters...>& call, Arguments... arguments) {
    if (const Result result = call(arguments...)) throw_refusal(result, call.name);
}

/// The numbers of the device attributes that both APIs have.
struct Attributes {
    int group_size;
    int shared_bytes;
    int clock_khz;
    int compute_units;
    int integrated;
};

constexpr Attributes cuda_attributes{1, 8, 13, 16, 18};
constexpr Attributes hip_attributes{56, 74, 5, 63, 16};
constexpr int cuda_capability_major = 75;
constexpr int cuda_capability_minor = 76;

/// The words of HIP's `extra` argument to a launch.
enum HipExtra : std::size_t { hip_buffer_pointer = 1, hip_buffer_size = 2, hip_end = 3 };

/// Room for any version's hipDeviceProp_t, of which only the architecture's name is read.
struct alignas(16) HipProperties {
    static constexpr std::size_t architecture_before_6 = 396;
    static constexpr std::size_t architecture_since_6 = 1160;

    std::array<char, 4096> bytes{};
};

using Uuid = std::array<unsigned char, 16>;

/// Device addresses are `void*` here. CUDA declares them as integers of that size, which are passed alike.
struct Api {
    Call<unsigned> init;
    Call<int*> version;
    Call<int*> device_count;
    Call<char*, int, int> device_name;
    Call<char*, int, int> device_pci_address;
    Call<std::size_t*, int> device_memory;
    Call<int*, int, int> device_attribute;
    Call<int, unsigned*, int*> context_state;
    Call<int*> exchange_capture_mode;

    Call<void**, std::size_t> allocate;
    Call<void*> free;
    Call<void**, std::size_t, unsigned> allocate_pinned;
    Call<void*> free_pinned;
    Call<std::size_t*, std::size_t*> memory_info;
    Call<void*, const void*, std::size_t, StreamHandle> copy_to_device;
    Call<void*, const void*, std::size_t, StreamHandle> copy_to_host;
    Call<void*, const void*, std::size_t, StreamHandle> copy_on_device;
    Call<void*, unsigned char, std::size_t, StreamHandle> fill;
    Call<void*, int, const void*> pointer_attribute;
    Call<int*, int, int> can_access_peer;

    Call<StreamHandle*, unsigned> create_stream;
    Call<StreamHandle> destroy_stream;
    Call<StreamHandle> synchronize_stream;
    Call<> synchronize_all;
    Call<StreamHandle, EventHandle, unsigned> stream_wait;
    Call<StreamHandle, void (*)(void*), void*> launch_on_host;

    Call<EventHandle*, unsigned> create_event;
    Call<EventHandle> destroy_event;
    Call<EventHandle, StreamHandle> record_event;
    Call<EventHandle> query_event;
    Call<EventHandle> synchronize_event;
    Call<float*, EventHandle, EventHandle> elapsed_milliseconds;

    Call<ModuleHandle*, const void*> load_module;
    Call<ModuleHandle> unload_module;
    Call<FunctionHandle*, ModuleHandle, const char*> find_function;
    Call<int*, int, FunctionHandle> function_attribute;
    /// After the function: the grid's three sizes, the group's, and the bytes of dynamic shared memory.
    Call<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**,
         void**>
        launch;

    // CUDA works in contexts.
    Call<Uuid*, int> device_uuid;
    Call<ContextHandle*, int> retain_context;
    Call<int> release_context;
    Call<ContextHandle*> get_context;
    Call<ContextHandle> set_context;
    Call<ContextHandle, unsigned> enable_peer_context;
    Call<void*, ContextHandle, const void*, ContextHandle, std::size_t, StreamHandle> copy_between_contexts;

    // HIP's contexts are deprecated, and its threads have a current device instead.
    Call<HipProperties*, int> properties_before_6;
    Call<HipProperties*, int> properties_since_6;
    Call<int*> get_device;
    Call<int> set_device;
    Call<int, unsigned> enable_peer_device;
    Call<void*, int, const void*, int, std::size_t, StreamHandle> copy_between_devices;
    Call<> take_last_error;
};

/// Thrown while a driver is being loaded, and caught as its diagnosis.
struct Unusable {
    hal::Problem problem;
    std::string reason;
    std::string advice;
};

}  // namespace muster::cuda_like
