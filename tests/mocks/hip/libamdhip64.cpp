#include <utility>

#include "mocks/cuda_core/streams.hpp"

namespace mock {

const Flavour flavour{"MOCK_HIP_DEVICES", "HIP_VISIBLE_DEVICES", "gfx90a:sramecc+:xnack-", false};

namespace {

void start(unsigned flags) {
    counter("would_abort_on_a_fault") = std::atoi(setting("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")) == 0;
    initialize(flags);
}

void version(int* number) { *number = std::atoi(setting("MOCK_HIP_VERSION", "70051831")); }

void device_attribute(int* value, int attribute, int ordinal) {
    const Card& card = card_at(ordinal);
    switch (attribute) {
        case 5: *value = 1'700'000; break;
        case 16: *value = static_cast<int>(card.number("integrated")); break;
        case 56: *value = 1024; break;
        case 63: *value = static_cast<int>(card.number("units")); break;
        case 74: *value = 64 << 10; break;
        default: throw Failure{invalid_value};
    }
}

template <size_t ArchitectureOffset>
void properties(char* bytes, int ordinal) {
    std::memset(bytes, '?', ArchitectureOffset);
    std::strcpy(bytes + ArchitectureOffset, card_at(ordinal).text("architecture").c_str());
}

void get_device(int* ordinal) { *ordinal = current_card != nullptr ? current_card->ordinal : 0; }
void set_device(int ordinal) { current_card = &card_at(ordinal); }
void enable_peer_device(int ordinal, unsigned flags) { enable_peer(&card_at(ordinal), flags); }

void copy_between_devices(void* to, int to_ordinal, const void* from, int from_ordinal, size_t bytes, Stream* stream) {
    copy_between(to, &card_at(to_ordinal), from, &card_at(from_ordinal), bytes, stream);
}

/// Only `extra` works in older releases.
void launch(Function* function, unsigned x, unsigned y, unsigned z, unsigned group_x, unsigned group_y,
            unsigned group_z, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    const auto word = [&](int i) { return reinterpret_cast<std::uintptr_t>(extra[i]); };
    need(arguments == nullptr && extra != nullptr && word(0) == 1 && word(2) == 2 && word(4) == 3, invalid_value);
    need(std::uint64_t{x} * group_x <= UINT32_MAX, invalid_value);
    enqueue(stream_of(stream), kernel_work({function,
                                            {x, y, z},
                                            {group_x, group_y, group_z},
                                            shared_bytes,
                                            nullptr,
                                            extra[1],
                                            *static_cast<size_t*>(extra[3])}));
}

int take_last_error() { return std::exchange(last_error, 0); }

}  // namespace

MOCK_EXPORT(hipGetLastError, take_last_error);
MOCK_CALL(hipInit, start);
MOCK_CALL(hipRuntimeGetVersion, version);
MOCK_CALL(hipGetDeviceCount, device_count);
MOCK_CALL(hipDeviceGetName, device_name);
MOCK_CALL(hipDeviceGetPCIBusId, device_pci_address);
MOCK_CALL(hipDeviceTotalMem, device_memory);
MOCK_CALL(hipDeviceGetAttribute, device_attribute);
MOCK_CALL(hipDevicePrimaryCtxGetState, context_state);
MOCK_CALL(hipThreadExchangeStreamCaptureMode, exchange_capture_mode);
MOCK_CALL(hipMalloc, allocate);
MOCK_CALL(hipFree, free_memory);
MOCK_CALL(hipHostMalloc, allocate_pinned);
MOCK_CALL(hipHostFree, free_pinned);
MOCK_CALL(hipMemGetInfo, memory_info);
MOCK_CALL(hipMemcpyHtoDAsync, copy_to_device);
MOCK_CALL(hipMemcpyDtoHAsync, copy_to_host);
MOCK_CALL(hipMemcpyDtoDAsync, copy_on_device);
MOCK_CALL(hipMemsetD8Async, fill);
MOCK_CALL(hipPointerGetAttribute, pointer_attribute);
MOCK_CALL(hipDeviceSynchronize, synchronize_all);
MOCK_CALL(hipDeviceCanAccessPeer, can_access_peer);
MOCK_CALL(hipStreamCreateWithFlags, create_stream);
MOCK_CALL(hipStreamDestroy, destroy_stream);
MOCK_CALL(hipStreamSynchronize, synchronize_stream);
MOCK_CALL(hipStreamWaitEvent, stream_wait);
MOCK_CALL(hipLaunchHostFunc, launch_on_host);
MOCK_CALL(hipEventCreateWithFlags, create_event);
MOCK_CALL(hipEventDestroy, destroy_event);
MOCK_CALL(hipEventRecord, record_event);
MOCK_CALL(hipEventQuery, query_event);
MOCK_CALL(hipEventSynchronize, synchronize_event);
MOCK_CALL(hipEventElapsedTime, elapsed_milliseconds);
MOCK_CALL(hipModuleLoadData, load_module);
MOCK_CALL(hipModuleUnload, unload_module);
MOCK_CALL(hipModuleGetFunction, find_function);
MOCK_CALL(hipFuncGetAttribute, function_attribute);
MOCK_CALL(hipModuleLaunchKernel, launch);
MOCK_CALL(hipGetDeviceProperties, properties<396>);
MOCK_CALL(hipGetDevicePropertiesR0600, properties<1160>);
MOCK_CALL(hipGetDevice, get_device);
MOCK_CALL(hipSetDevice, set_device);
MOCK_CALL(hipDeviceEnablePeerAccess, enable_peer_device);
MOCK_CALL(hipMemcpyPeerAsync, copy_between_devices);

}  // namespace mock
