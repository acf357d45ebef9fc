#pragma once

#include "base/layout.hpp"
#include "muster/dtype.hpp"
#include "tensor/storage.hpp"

namespace muster {

/// Throws for a number that is none of the enumerators.
void check_dtype(DType dtype);

/// A strided view of device memory.
class StridedTensor {
public:
    /// Uninitialised and contiguous.
    static StridedTensor empty(runtime::Device& device, DType dtype, const Shape& shape,
                               runtime::Lifetime lifetime = runtime::Lifetime::transient);

    /// Copies row-major host bytes, which must be as many as the shape needs.
    static StridedTensor from_host(runtime::Device& device, DType dtype, const Shape& shape,
                                   std::span<const std::byte> bytes);

    const Shape& shape() const { return layout.shape; }
    runtime::Device& device() const { return storage->device(); }

    /// Of the first element.
    hal::Address address() const { return {storage->buffer(), layout.offset * static_cast<int64_t>(size_of(dtype))}; }

    /// For host memory only.
    std::byte* host_data() const { return static_cast<std::byte*>(storage->buffer()) + address().offset; }

    /// Whether kernels may use their widest loads on it, which plans depend on. On the host they always may.
    bool is_aligned() const;

    /// Whether the stretches of memory that the two span overlap.
    bool may_overlap(const StridedTensor& other) const;

    std::shared_ptr<Storage> storage;
    DType dtype = DType::f32;
    Layout layout;
};

/// A copy of a contiguous tensor on another device, ordered with the work on both devices' compute queues. Unless it
/// is `blocking` it may return before the copy is made, and the source may still be changed or dropped at once.
StridedTensor transfer(const StridedTensor& source, runtime::Device& device, bool blocking);

}  // namespace muster
