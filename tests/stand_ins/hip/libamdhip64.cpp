#include <utility>

#include "stand_ins/cuda_core/streams.hpp"

namespace stand_in {

const Flavour flavour{"STAND_IN_HIP_DEVICES", "HIP_VISIBLE_DEVICES", "gfx90a:sramecc+:xnack-", false};

namespace {

void version(int* number) { *number = std::atoi(setting("STAND_IN_HIP_VERSION", "70051831")); }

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

STAND_IN_EXPORT(hipGetLastError, take_last_error);
STAND_IN_CALL(hipInit, initialize);
STAND_IN_CALL(hipRuntimeGetVersion, version);
STAND_IN_CALL(hipGetDeviceCount, device_count);
STAND_IN_CALL(hipDeviceGetName, device_name);
STAND_IN_CALL(hipDeviceGetPCIBusId, device_pci_address);
STAND_IN_CALL(hipDeviceTotalMem, device_memory);
STAND_IN_CALL(hipDeviceGetAttribute, device_attribute);
STAND_IN_CALL(hipDevicePrimaryCtxGetState, context_state);
STAND_IN_CALL(hipThreadExchangeStreamCaptureMode, exchange_capture_mode);
STAND_IN_CALL(hipMalloc, allocate);
STAND_IN_CALL(hipFree, free_memory);
STAND_IN_CALL(hipHostMalloc, allocate_pinned);
STAND_IN_CALL(hipHostFree, free_pinned);
STAND_IN_CALL(hipMemGetInfo, memory_info);
STAND_IN_CALL(hipMemcpyHtoDAsync, copy_to_device);
STAND_IN_CALL(hipMemcpyDtoHAsync, copy_to_host);
STAND_IN_CALL(hipMemcpyDtoDAsync, copy_on_device);
STAND_IN_CALL(hipDeviceCanAccessPeer, can_access_peer);
STAND_IN_CALL(hipStreamCreateWithFlags, create_stream);
STAND_IN_CALL(hipStreamDestroy, destroy_stream);
STAND_IN_CALL(hipStreamSynchronize, synchronize_stream);
STAND_IN_CALL(hipStreamWaitEvent, stream_wait);
STAND_IN_CALL(hipLaunchHostFunc, launch_on_host);
STAND_IN_CALL(hipEventCreateWithFlags, create_event);
STAND_IN_CALL(hipEventDestroy, destroy_event);
STAND_IN_CALL(hipEventRecord, record_event);
STAND_IN_CALL(hipEventQuery, query_event);
STAND_IN_CALL(hipEventSynchronize, synchronize_event);
STAND_IN_CALL(hipEventElapsedTime, elapsed_milliseconds);
STAND_IN_CALL(hipModuleLoadData, load_module);
STAND_IN_CALL(hipModuleUnload, unload_module);
STAND_IN_CALL(hipModuleGetFunction, find_function);
STAND_IN_CALL(hipFuncGetAttribute, function_attribute);
STAND_IN_CALL(hipModuleLaunchKernel, launch);
STAND_IN_CALL(hipGetDeviceProperties, properties<396>);
STAND_IN_CALL(hipGetDevicePropertiesR0600, properties<1160>);
STAND_IN_CALL(hipGetDevice, get_device);
STAND_IN_CALL(hipSetDevice, set_device);
STAND_IN_CALL(hipDeviceEnablePeerAccess, enable_peer_device);
STAND_IN_CALL(hipMemcpyPeerAsync, copy_between_devices);

}  // namespace stand_in
