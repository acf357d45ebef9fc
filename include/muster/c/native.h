/* For callers with kernels of their own. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A cl_context and cl_command_queue, a CUcontext and CUstream, or a hipCtx_t and hipStream_t. They are Muster's, and
 * last as long as the process. Work put on the queue is ordered with Muster's ops, transfers and frees. Both are NULL
 * for the CPU, whose ops have ended when they return. */
MUSTER_API muster_error* muster_device_native(const char* device, void** context, void** queue);

/* Where a tensor's first element is: in a cl_mem, or from an address on the device. */
MUSTER_API muster_error* muster_tensor_native(const muster_tensor* tensor, void** buffer, int64_t* offset_bytes);

/* As muster_tensor_wrap, for the caller's memory in a device's native context. `deleter` is called once the last view
 * is gone and the work on the native queue has ended. */
MUSTER_API muster_error* muster_tensor_wrap_native(const char* device, void* buffer, int64_t offset_bytes,
                                                   muster_dtype dtype, const int64_t* shape, const int64_t* strides,
                                                   int rank, void (*deleter)(void* context), void* context,
                                                   muster_tensor** out);

#ifdef __cplusplus
}
#endif
