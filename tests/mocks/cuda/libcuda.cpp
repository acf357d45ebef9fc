#include "mocks/cuda/for_libraries.hpp"

namespace mock {

const Flavour flavour{"MOCK_DEVICES", "CUDA_VISIBLE_DEVICES", "sm_80", true};

namespace {

void version(int* number) { *number = std::atoi(setting("MOCK_VERSION", "13000")); }

void device_attribute(int* value, int attribute, int ordinal) {
    const Card& card = card_at(ordinal);
    const int capability = std::stoi(card.text("architecture").substr(3));
    switch (attribute) {
        case 1: *value = 1024; break;
        case 8: *value = 48 << 10; break;
        case 13: *value = 1'410'000; break;
        case 16: *value = static_cast<int>(card.number("units")); break;
        case 18: *value = static_cast<int>(card.number("integrated")); break;
        case 75: *value = capability / 10; break;
        case 76: *value = capability % 10; break;
        default: throw Failure{invalid_value};
    }
}

void device_uuid(unsigned char* bytes, int ordinal) {
    const std::string digits = card_at(ordinal).text("uuid");
    for (size_t i = 0; i < 16; ++i) bytes[i] = std::stoi(digits.substr(2 * i, 2), nullptr, 16);
}

void retain_context(Card** context, int ordinal) {
    retain(card_at(ordinal));
    *context = &card_at(ordinal);
}

void release_context(int ordinal) { release(card_at(ordinal)); }

void set_context(Card* context) {
    need(context == nullptr || context->retained > 0, invalid_context);
    current_card = context;
}

void launch(Function* function, unsigned x, unsigned y, unsigned z, unsigned group_x, unsigned group_y,
            unsigned group_z, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    need(extra == nullptr, invalid_value);
    enqueue(stream_of(stream),
            kernel_work({function, {x, y, z}, {group_x, group_y, group_z}, shared_bytes, arguments}));
}

}  // namespace

MOCK_CALL(cuInit, initialize);
MOCK_CALL(cuDriverGetVersion, version);
MOCK_CALL(cuDeviceGetCount, device_count);
MOCK_CALL(cuDeviceGetName, device_name);
MOCK_CALL(cuDeviceGetPCIBusId, device_pci_address);
MOCK_CALL(cuDeviceTotalMem_v2, device_memory);
MOCK_CALL(cuDeviceGetAttribute, device_attribute);
MOCK_CALL(cuDevicePrimaryCtxGetState, context_state);
MOCK_CALL(cuThreadExchangeStreamCaptureMode, exchange_capture_mode);
MOCK_CALL(cuMemAlloc_v2, allocate);
MOCK_CALL(cuMemFree_v2, free_memory);
MOCK_CALL(cuMemHostAlloc, allocate_pinned);
MOCK_CALL(cuMemFreeHost, free_pinned);
MOCK_CALL(cuMemGetInfo_v2, memory_info);
MOCK_CALL(cuMemcpyHtoDAsync_v2, copy_to_device);
MOCK_CALL(cuMemcpyDtoHAsync_v2, copy_to_host);
MOCK_CALL(cuMemcpyDtoDAsync_v2, copy_on_device);
MOCK_CALL(cuMemsetD8Async, fill);
MOCK_CALL(cuPointerGetAttribute, pointer_attribute);
MOCK_CALL(cuDeviceCanAccessPeer, can_access_peer);
MOCK_CALL(cuStreamCreate, create_stream);
MOCK_CALL(cuStreamDestroy_v2, destroy_stream);
MOCK_CALL(cuStreamSynchronize, synchronize_stream);
MOCK_CALL(cuStreamWaitEvent, stream_wait);
MOCK_CALL(cuLaunchHostFunc, launch_on_host);
MOCK_CALL(cuEventCreate, create_event);
MOCK_CALL(cuEventDestroy_v2, destroy_event);
MOCK_CALL(cuEventRecord, record_event);
MOCK_CALL(cuEventQuery, query_event);
MOCK_CALL(cuEventSynchronize, synchronize_event);
MOCK_CALL(cuEventElapsedTime_v2, elapsed_milliseconds);
MOCK_CALL(cuEventElapsedTime, elapsed_milliseconds);
MOCK_CALL(cuModuleLoadData, load_module);
MOCK_CALL(cuModuleUnload, unload_module);
MOCK_CALL(cuModuleGetFunction, find_function);
MOCK_CALL(cuFuncGetAttribute, function_attribute);
MOCK_CALL(cuFuncGetName, function_name);
MOCK_CALL(cuLaunchKernel, launch);
MOCK_CALL(cuDeviceGetUuid_v2, device_uuid);
MOCK_CALL(cuDevicePrimaryCtxRetain, retain_context);
MOCK_CALL(cuDevicePrimaryCtxRelease_v2, release_context);
MOCK_CALL(cuCtxSetCurrent, set_context);
MOCK_CALL(cuCtxSynchronize, synchronize_all);
MOCK_CALL(cuCtxEnablePeerAccess, enable_peer);
MOCK_CALL(cuMemcpyPeerAsync, copy_between);

}  // namespace mock
