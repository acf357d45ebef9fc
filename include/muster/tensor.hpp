#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <ranges>
#include <span>
#include <vector>

#include "muster/device.hpp"
#include "muster/dtype.hpp"
#include "muster/export.h"
#include "muster/shape.hpp"

namespace muster {

class StridedTensor;

/// A strided view of memory on one device. Copies of a handle, and views made from it, share that memory.
class MUSTER_API Tensor {
public:
    /// No tensor. It stands for an absent optional argument; any other use throws.
    Tensor() = default;

    /// Uninitialised and contiguous.
    static Tensor empty(DType dtype, const Shape& shape, const Device& device = current_device());

    /// Copies row-major host data, which need not be aligned. Its size must match the shape.
    static Tensor from_host(std::span<const std::byte> data, DType dtype, const Shape& shape,
                            const Device& device = current_device());

    /// Views the caller's host memory without a copy. `data` is the first element, aligned for the type; empty
    /// strides mean row-major. `release` is called once the last view is gone, from any thread; never if this throws.
    static Tensor wrap(void* data, DType dtype, const Shape& shape, const Strides& strides = {},
                       std::function<void()> release = {});

    bool defined() const { return view_ != nullptr; }
    DType dtype() const;
    const Shape& shape() const;
    const Strides& strides() const;
    Device device() const;
    std::int64_t numel() const { return shape().numel(); }
    std::size_t nbytes() const { return static_cast<std::size_t>(numel()) * size_of(dtype()); }
    bool is_contiguous() const;

    /// The address of the first element.
    void* data() const;

    /// Copies the elements, in row-major order, into exactly nbytes() of host memory.
    void read(std::span<std::byte> destination) const;

    /// The elements in row-major order, converted to T.
    template <class T>
    std::vector<T> to_vector() const try {
        std::vector<T> values(static_cast<std::size_t>(numel()));
        to(dtype_of<T>()).read(std::as_writable_bytes(std::span(values)));
        return values;
    } catch (const std::bad_alloc&) {
        fail_to_make_vector();
    }

    /// Each of these returns the tensor itself when there is nothing to change.
    Tensor to(DType dtype) const;
    Tensor to(const Device& device, bool non_blocking = false) const;
    Tensor contiguous() const;

    /// A contiguous copy on the same device.
    Tensor clone() const;

private:
    friend struct Access;
    [[noreturn]] static void fail_to_make_vector();

    std::shared_ptr<const StridedTensor> view_;
};

/// Copies a vector, array or span of numbers into a new tensor.
template <std::ranges::contiguous_range Values>
Tensor tensor(const Values& values, const Shape& shape, const Device& device = current_device()) {
    return Tensor::from_host(std::as_bytes(std::span(values)), dtype_of<std::ranges::range_value_t<Values>>(), shape,
                             device);
}

}  // namespace muster
