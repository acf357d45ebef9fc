#pragma once

// For callers with kernels of their own.

#include <cstdint>
#include <functional>
#include <optional>

#include "muster/tensor.hpp"

namespace muster {

/// A cl_context and cl_command_queue, a CUcontext and CUstream, or a hipCtx_t and hipStream_t. They are Muster's, and
/// last as long as the process. Work put on the queue is ordered with Muster's ops, transfers and frees. Both are null
/// for the CPU, whose ops have ended when they return.
struct NativeDevice {
    void* context = nullptr;
    void* queue = nullptr;
};

/// Where a tensor's first element is: in a cl_mem, or from an address on the device.
struct NativeBuffer {
    void* buffer = nullptr;
    std::int64_t offset_bytes = 0;
};

/// Creates the device's context if this is its first use.
MUSTER_API NativeDevice native_device(const Device& device);

MUSTER_API NativeBuffer native_buffer(const Tensor& tensor);

/// As Tensor::wrap, for the caller's memory in a device's native context. `release` is called once the last view is
/// gone and the work on the native queue has ended.
MUSTER_API Tensor wrap_native(const Device& device, NativeBuffer memory, DType dtype, const Shape& shape,
                              const Strides& strides = {}, std::function<void()> release = {});

// Sharing CUDA's or HIP's memory with libraries that have streams of their own, as DLPack does. A null stream is the
// default one, with which all of Muster's work on shared memory keeps its order.

/// The device whose memory has this address.
MUSTER_API std::optional<Device> device_of(const void* address);

/// Holds back Muster's later work on the device until what the stream has now is done.
MUSTER_API void wait_for_stream(const Device& device, void* stream);

/// As `wrap_native`, but dropping the last view never waits for the device: `release` may be called later, by the next
/// such drop, `synchronize` or `trim`.
MUSTER_API Tensor import_native(const Device& device, void* address, DType dtype, const Shape& shape,
                                const Strides& strides, std::function<void()> release);

/// The address of the first element, for work on `stream`, which is made to wait for the tensor's contents. Muster will
/// not reuse the memory under that work: for other streams than the default, freeing it waits for the whole device.
MUSTER_API void* export_native(const Tensor& tensor, void* stream);

}  // namespace muster
