#include <algorithm>

#include "capi/boundary.hpp"

using namespace muster;
using namespace muster::capi;

namespace {

void write_axes(const Shape& values, int64_t* out, int capacity) {
    require(capacity >= values.rank(), "there are {} axes, but room for {}", values.rank(), capacity);
    std::ranges::copy(values, elements(out, capacity, "the output").begin());
}

/// Only memory of no bytes may be null.
template <class Byte, class Void>
std::span<Byte> bytes_at(Void* address, size_t size, const char* what) {
    return {static_cast<Byte*>(size == 0 ? address : not_null(address, what)), size};
}

}  // namespace

muster_error* muster_tensor_from_host(const void* data, muster_dtype dtype, const int64_t* shape, int rank,
                                      muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        const Shape sizes = shape_of(shape, rank, "shape");
        const DType type = dtype_from(dtype);
        const size_t size = static_cast<size_t>(sizes.numel()) * size_of(type);
        return Tensor::from_host(bytes_at<const std::byte>(data, size, "data"), type, sizes);
    });
}

muster_error* muster_tensor_empty(muster_dtype dtype, const int64_t* shape, int rank, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return Tensor::empty(dtype_from(dtype), shape_of(shape, rank, "shape")); });
}

muster_error* muster_tensor_wrap(void* data, muster_dtype dtype, const int64_t* shape, const int64_t* strides, int rank,
                                 void (*deleter)(void*), void* context, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        const Shape sizes = shape_of(shape, rank, "shape");
        return Tensor::wrap(sizes.numel() == 0 ? data : not_null(data, "data"), dtype_from(dtype), sizes,
                            strides_of(strides, rank), release_by(deleter, context));
    });
}

void muster_tensor_free(muster_tensor* tensor) { delete tensor; }

muster_error* muster_tensor_read(const muster_tensor* tensor, void* dst, size_t dst_bytes) {
    return guard(__func__, [&] {
        const size_t size = given(tensor, "tensor").nbytes();
        require(dst_bytes >= size, "the tensor has {} bytes, but there is room for {}", size, dst_bytes);
        tensor->tensor.read(bytes_at<std::byte>(dst, size, "dst"));
    });
}

muster_error* muster_tensor_data(const muster_tensor* tensor, void** out) {
    return give(__func__, out, [&] { return given(tensor, "tensor").data(); });
}

muster_error* muster_tensor_dtype(const muster_tensor* tensor, muster_dtype* out) {
    return give(__func__, out, [&] { return static_cast<muster_dtype>(given(tensor, "tensor").dtype()); });
}

muster_error* muster_tensor_device(const muster_tensor* tensor, const char** key) {
    return give(__func__, key, [&] { return given(tensor, "tensor").device().key().c_str(); });
}

muster_error* muster_tensor_nbytes(const muster_tensor* tensor, size_t* out) {
    return give(__func__, out, [&] { return given(tensor, "tensor").nbytes(); });
}

muster_error* muster_tensor_rank(const muster_tensor* tensor, int* out) {
    return give(__func__, out, [&] { return given(tensor, "tensor").shape().rank(); });
}

muster_error* muster_tensor_shape(const muster_tensor* tensor, int64_t* out, int capacity) {
    return guard(__func__, [&] { write_axes(given(tensor, "tensor").shape(), out, capacity); });
}

muster_error* muster_tensor_strides(const muster_tensor* tensor, int64_t* out, int capacity) {
    return guard(__func__, [&] { write_axes(given(tensor, "tensor").strides(), out, capacity); });
}

muster_error* muster_tensor_to_device(const muster_tensor* tensor, const char* device, int non_blocking,
                                      muster_tensor** out) {
    return make_tensor(__func__, out,
                       [&] { return given(tensor, "tensor").to(not_null(device, "device"), non_blocking != 0); });
}

muster_error* muster_tensor_cast(const muster_tensor* tensor, muster_dtype dtype, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return given(tensor, "tensor").to(dtype_from(dtype)); });
}

muster_error* muster_tensor_contiguous(const muster_tensor* tensor, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return given(tensor, "tensor").contiguous(); });
}
