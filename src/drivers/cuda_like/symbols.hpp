#pragma once

// The two symbol tables. A library that lacks an optional symbol loses only what that is for.

#include "drivers/cuda_like/api.hpp"

namespace muster::cuda_like {

/// The suffixes matter: the plain names are still exported, some with older parameters.
template <class Visitor>
void visit_cuda_symbols(Api& api, Visitor& visitor) {
    visitor.required(api.init, "cuInit");
    visitor.required(api.version, "cuDriverGetVersion");
    visitor.required(api.device_count, "cuDeviceGetCount");
    visitor.required(api.device_name, "cuDeviceGetName");
    visitor.optional(api.device_pci_address, "cuDeviceGetPCIBusId");
    visitor.required(api.device_memory, "cuDeviceTotalMem_v2");
    visitor.required(api.device_attribute, "cuDeviceGetAttribute");
    visitor.optional(api.context_state, "cuDevicePrimaryCtxGetState");
    visitor.optional(api.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
    visitor.required(api.allocate, "cuMemAlloc_v2");
    visitor.required(api.free, "cuMemFree_v2");
    visitor.required(api.allocate_pinned, "cuMemHostAlloc");
    visitor.required(api.free_pinned, "cuMemFreeHost");
    visitor.optional(api.memory_info, "cuMemGetInfo_v2");
    visitor.required(api.copy_to_device, "cuMemcpyHtoDAsync_v2");
    visitor.required(api.copy_to_host, "cuMemcpyDtoHAsync_v2");
    visitor.required(api.copy_on_device, "cuMemcpyDtoDAsync_v2");
    visitor.optional(api.fill, "cuMemsetD8Async");
    visitor.optional(api.pointer_attribute, "cuPointerGetAttribute");
    visitor.optional(api.can_access_peer, "cuDeviceCanAccessPeer");
    visitor.required(api.create_stream, "cuStreamCreate");
    visitor.required(api.destroy_stream, "cuStreamDestroy_v2");
    visitor.required(api.synchronize_stream, "cuStreamSynchronize");
    visitor.required(api.synchronize_all, "cuCtxSynchronize");
    visitor.required(api.stream_wait, "cuStreamWaitEvent");
    visitor.optional(api.launch_on_host, "cuLaunchHostFunc");
    visitor.required(api.create_event, "cuEventCreate");
    visitor.required(api.destroy_event, "cuEventDestroy_v2");
    visitor.required(api.record_event, "cuEventRecord");
    visitor.required(api.query_event, "cuEventQuery");
    visitor.required(api.synchronize_event, "cuEventSynchronize");
    visitor.optional(api.elapsed_milliseconds, "cuEventElapsedTime_v2");
    visitor.required(api.elapsed_milliseconds, "cuEventElapsedTime");
    visitor.required(api.load_module, "cuModuleLoadData");
    visitor.required(api.unload_module, "cuModuleUnload");
    visitor.required(api.find_function, "cuModuleGetFunction");
    visitor.required(api.function_attribute, "cuFuncGetAttribute");
    visitor.required(api.launch, "cuLaunchKernel");
    visitor.optional(api.device_uuid, "cuDeviceGetUuid_v2");
    visitor.required(api.retain_context, "cuDevicePrimaryCtxRetain");
    visitor.required(api.release_context, "cuDevicePrimaryCtxRelease_v2");
    visitor.required(api.get_context, "cuCtxGetCurrent");
    visitor.required(api.set_context, "cuCtxSetCurrent");
    visitor.optional(api.enable_peer_context, "cuCtxEnablePeerAccess");
    visitor.optional(api.copy_between_contexts, "cuMemcpyPeerAsync");
}

template <class Visitor>
void visit_hip_symbols(Api& api, Visitor& visitor) {
    visitor.required(api.init, "hipInit");
    visitor.required(api.version, "hipRuntimeGetVersion");
    visitor.required(api.device_count, "hipGetDeviceCount");
    visitor.required(api.device_name, "hipDeviceGetName");
    visitor.optional(api.device_pci_address, "hipDeviceGetPCIBusId");
    visitor.required(api.device_memory, "hipDeviceTotalMem");
    visitor.required(api.device_attribute, "hipDeviceGetAttribute");
    visitor.optional(api.context_state, "hipDevicePrimaryCtxGetState");
    visitor.optional(api.exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
    visitor.required(api.allocate, "hipMalloc");
    visitor.required(api.free, "hipFree");
    visitor.required(api.allocate_pinned, "hipHostMalloc");
    visitor.required(api.free_pinned, "hipHostFree");
    visitor.optional(api.memory_info, "hipMemGetInfo");
    visitor.required(api.copy_to_device, "hipMemcpyHtoDAsync");
    visitor.required(api.copy_to_host, "hipMemcpyDtoHAsync");
    visitor.required(api.copy_on_device, "hipMemcpyDtoDAsync");
    visitor.optional(api.fill, "hipMemsetD8Async");
    visitor.optional(api.pointer_attribute, "hipPointerGetAttribute");
    visitor.optional(api.can_access_peer, "hipDeviceCanAccessPeer");
    visitor.required(api.create_stream, "hipStreamCreateWithFlags");
    visitor.required(api.destroy_stream, "hipStreamDestroy");
    visitor.required(api.synchronize_stream, "hipStreamSynchronize");
    visitor.required(api.synchronize_all, "hipDeviceSynchronize");
    visitor.required(api.stream_wait, "hipStreamWaitEvent");
    visitor.optional(api.launch_on_host, "hipLaunchHostFunc");
    visitor.required(api.create_event, "hipEventCreateWithFlags");
    visitor.required(api.destroy_event, "hipEventDestroy");
    visitor.required(api.record_event, "hipEventRecord");
    visitor.required(api.query_event, "hipEventQuery");
    visitor.required(api.synchronize_event, "hipEventSynchronize");
    visitor.required(api.elapsed_milliseconds, "hipEventElapsedTime");
    visitor.required(api.load_module, "hipModuleLoadData");
    visitor.required(api.unload_module, "hipModuleUnload");
    visitor.required(api.find_function, "hipModuleGetFunction");
    visitor.required(api.function_attribute, "hipFuncGetAttribute");
    visitor.required(api.launch, "hipModuleLaunchKernel");
    visitor.optional(api.properties_before_6, "hipGetDeviceProperties");
    visitor.optional(api.properties_since_6, "hipGetDevicePropertiesR0600");
    visitor.required(api.get_device, "hipGetDevice");
    visitor.required(api.set_device, "hipSetDevice");
    visitor.optional(api.enable_peer_device, "hipDeviceEnablePeerAccess");
    visitor.optional(api.copy_between_devices, "hipMemcpyPeerAsync");
    visitor.optional(api.take_last_error, "hipGetLastError");
}

}  // namespace muster::cuda_like
