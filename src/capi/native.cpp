#include "muster/c/native.h"

#include "capi/boundary.hpp"
#include "muster/c/cuda_library.h"
#include "muster/cuda_library.hpp"
#include "muster/native.hpp"

using namespace muster;
using namespace muster::capi;

muster_error* muster_device_native(const char* device, void** context, void** queue) {
    return give(__func__, context, [&] {
        not_null(queue, "queue");
        const NativeDevice native = native_device(device_from(device));
        *queue = native.queue;
        return native.context;
    });
}

muster_error* muster_tensor_native(const muster_tensor* tensor, void** buffer, int64_t* offset_bytes) {
    return give(__func__, buffer, [&] {
        const NativeBuffer native = native_buffer(given(tensor, "tensor"));
        *not_null(offset_bytes, "offset_bytes") = native.offset_bytes;
        return native.buffer;
    });
}

muster_error* muster_tensor_wrap_native(const char* device, void* buffer, int64_t offset_bytes, muster_dtype dtype,
                                        const int64_t* shape, const int64_t* strides, int rank, void (*deleter)(void*),
                                        void* context, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        const Shape sizes = shape_of(shape, rank, "shape");
        return wrap_native(device_from(device), {buffer, offset_bytes}, dtype_from(dtype), sizes,
                           strides_of(strides, rank), release_by(deleter, context));
    });
}

muster_error* muster_cuda_library(const char* name, void** out) {
    return give(__func__, out, [&] { return cuda_library(not_null(name, "the name")); });
}
