/* Tensors. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each handle is freed by the caller; its memory lives until the last handle that views it is gone. */
typedef struct muster_tensor muster_tensor;

#define MUSTER_MAX_RANK 12

typedef int32_t muster_dtype;
enum {
    MUSTER_F32,
    MUSTER_F64,
    MUSTER_F16,
    MUSTER_BF16,
    MUSTER_I8,
    MUSTER_I16,
    MUSTER_I32,
    MUSTER_I64,
    MUSTER_U8,
    MUSTER_U16,
    MUSTER_U32,
    MUSTER_U64,
    MUSTER_BOOL
};

/* Copies row-major data to the current device. */
MUSTER_API muster_error* muster_tensor_from_host(const void* data, muster_dtype dtype, const int64_t* shape, int rank,
                                                 muster_tensor** out);

/* Row-major and uninitialised, on the current device. */
MUSTER_API muster_error* muster_tensor_empty(muster_dtype dtype, const int64_t* shape, int rank, muster_tensor** out);

/* Views the caller's host memory without a copy. `data` is the first element, aligned for its type. `strides` are in
 * elements; NULL means row-major. `deleter`, unless NULL, is called with `context` once the last view is gone, from any
 * thread; never if this call fails. */
MUSTER_API muster_error* muster_tensor_wrap(void* data, muster_dtype dtype, const int64_t* shape,
                                            const int64_t* strides, int rank, void (*deleter)(void* context),
                                            void* context, muster_tensor** out);

/* Takes NULL. */
MUSTER_API void muster_tensor_free(muster_tensor* tensor);

/* Copies the elements, in row-major order, into host memory that has room for them. */
MUSTER_API muster_error* muster_tensor_read(const muster_tensor* tensor, void* dst, size_t dst_bytes);

/* The address of the first element, on the tensor's device. On OpenCL it is the cl_mem, and an error for a view that
 * starts inside its buffer: see muster_tensor_native. */
MUSTER_API muster_error* muster_tensor_data(const muster_tensor* tensor, void** out);
MUSTER_API muster_error* muster_tensor_dtype(const muster_tensor* tensor, muster_dtype* out);
MUSTER_API muster_error* muster_tensor_device(const muster_tensor* tensor, const char** key);
MUSTER_API muster_error* muster_tensor_nbytes(const muster_tensor* tensor, size_t* out);
MUSTER_API muster_error* muster_tensor_rank(const muster_tensor* tensor, int* out);

/* Each writes one number per axis into an array that has room for `capacity`. */
MUSTER_API muster_error* muster_tensor_shape(const muster_tensor* tensor, int64_t* out, int capacity);
MUSTER_API muster_error* muster_tensor_strides(const muster_tensor* tensor, int64_t* out, int capacity);

/* Each gives a new handle, to the same memory if there is nothing to change. The source of a transfer that is
 * non-blocking may be freed at once. */
MUSTER_API muster_error* muster_tensor_to_device(const muster_tensor* tensor, const char* device, int non_blocking,
                                                 muster_tensor** out);
MUSTER_API muster_error* muster_tensor_cast(const muster_tensor* tensor, muster_dtype dtype, muster_tensor** out);
MUSTER_API muster_error* muster_tensor_contiguous(const muster_tensor* tensor, muster_tensor** out);

#ifdef __cplusplus
}
#endif
