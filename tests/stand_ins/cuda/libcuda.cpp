#include "stand_ins/cuda/for_libraries.hpp"

namespace stand_in {

const Flavour flavour{"STAND_IN_DEVICES", "CUDA_VISIBLE_DEVICES", "sm_80", true};

namespace {

void version(int* number) { *number = std::atoi(setting("STAND_IN_VERSION", "13000")); }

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
void get_context(Card** context) { *context = current_card; }

void set_context(Card* context) {
    need(context == nullptr || context->retained > 0, invalid_context);
    current_card = context;
}

void synchronize_context() {
    refuse_if_capturing();
    finish(current());
    current();
}

void launch(Function* function, unsigned x, unsigned y, unsigned z, unsigned group_x, unsigned group_y,
            unsigned group_z, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    need(extra == nullptr, invalid_value);
    enqueue(stream_of(stream),
            kernel_work({function, {x, y, z}, {group_x, group_y, group_z}, shared_bytes, arguments}));
}

}  // namespace

int standInServe(const char* name, const std::function<void(Card&)>& work) {
    return serve(name, [&] { work(current()); });
}

void standInEnqueue(Stream* handle, const char* name, std::vector<Bytes> touched, std::function<void()> compute,
                    double flops) {
    Stream& stream = stream_of(handle);
    Card& card = *stream.card;
    const auto run = [&card, touched = std::move(touched), compute = std::move(compute)] {
        lock();
        for (const auto& [address, bytes] : touched) {
            if (!can_reach(card, address, bytes)) violate(card, illegal_address, "a library's kernel is out of bounds");
        }
        const bool is_sound = card.lost_by == 0;
        unlock();
        if (is_sound) compute();
    };
    enqueue(stream, computation(card, name, run, flops));
}

STAND_IN_CALL(cuInit, initialize);
STAND_IN_CALL(cuDriverGetVersion, version);
STAND_IN_CALL(cuDeviceGetCount, device_count);
STAND_IN_CALL(cuDeviceGetName, device_name);
STAND_IN_CALL(cuDeviceGetPCIBusId, device_pci_address);
STAND_IN_CALL(cuDeviceTotalMem_v2, device_memory);
STAND_IN_CALL(cuDeviceGetAttribute, device_attribute);
STAND_IN_CALL(cuDevicePrimaryCtxGetState, context_state);
STAND_IN_CALL(cuThreadExchangeStreamCaptureMode, exchange_capture_mode);
STAND_IN_CALL(cuMemAlloc_v2, allocate);
STAND_IN_CALL(cuMemFree_v2, free_memory);
STAND_IN_CALL(cuMemHostAlloc, allocate_pinned);
STAND_IN_CALL(cuMemFreeHost, free_pinned);
STAND_IN_CALL(cuMemGetInfo_v2, memory_info);
STAND_IN_CALL(cuMemcpyHtoDAsync_v2, copy_to_device);
STAND_IN_CALL(cuMemcpyDtoHAsync_v2, copy_to_host);
STAND_IN_CALL(cuMemcpyDtoDAsync_v2, copy_on_device);
STAND_IN_CALL(cuDeviceCanAccessPeer, can_access_peer);
STAND_IN_CALL(cuStreamCreate, create_stream);
STAND_IN_CALL(cuStreamDestroy_v2, destroy_stream);
STAND_IN_CALL(cuStreamSynchronize, synchronize_stream);
STAND_IN_CALL(cuStreamWaitEvent, stream_wait);
STAND_IN_CALL(cuLaunchHostFunc, launch_on_host);
STAND_IN_CALL(cuEventCreate, create_event);
STAND_IN_CALL(cuEventDestroy_v2, destroy_event);
STAND_IN_CALL(cuEventRecord, record_event);
STAND_IN_CALL(cuEventQuery, query_event);
STAND_IN_CALL(cuEventSynchronize, synchronize_event);
STAND_IN_CALL(cuEventElapsedTime_v2, elapsed_milliseconds);
STAND_IN_CALL(cuEventElapsedTime, elapsed_milliseconds);
STAND_IN_CALL(cuModuleLoadData, load_module);
STAND_IN_CALL(cuModuleUnload, unload_module);
STAND_IN_CALL(cuModuleGetFunction, find_function);
STAND_IN_CALL(cuFuncGetAttribute, function_attribute);
STAND_IN_CALL(cuFuncGetName, function_name);
STAND_IN_CALL(cuLaunchKernel, launch);
STAND_IN_CALL(cuDeviceGetUuid_v2, device_uuid);
STAND_IN_CALL(cuDevicePrimaryCtxRetain, retain_context);
STAND_IN_CALL(cuDevicePrimaryCtxRelease_v2, release_context);
STAND_IN_CALL(cuCtxGetCurrent, get_context);
STAND_IN_CALL(cuCtxSetCurrent, set_context);
STAND_IN_CALL(cuCtxSynchronize, synchronize_context);
STAND_IN_CALL(cuCtxEnablePeerAccess, enable_peer);
STAND_IN_CALL(cuMemcpyPeerAsync, copy_between);

}  // namespace stand_in
