#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include "muster/dtype.hpp"
#include "muster/shape.hpp"
#include "muster/tensor.hpp"

namespace muster::formats {

/// Someone else's row-major elements, in the host's byte order.
struct ArrayView {
    DType dtype = DType::f32;
    Shape shape;
    std::span<const std::byte> bytes;
};

/// Row-major elements in the host's byte order, aligned for their type.
struct Array {
    DType dtype = DType::f32;
    Shape shape;
    std::vector<std::byte> bytes;

    ArrayView view() const { return {dtype, shape, bytes}; }
};

using NamedArrays = std::map<std::string, Array>;
using NamedViews = std::map<std::string, ArrayView>;

/// A host tensor that takes over the array's memory.
inline Tensor adopt(Array array) {
    if (array.bytes.empty()) return Tensor::empty(array.dtype, array.shape, "cpu");
    const auto owner = std::make_shared<std::vector<std::byte>>(std::move(array.bytes));
    return Tensor::wrap(owner->data(), array.dtype, array.shape, {}, [owner] { *owner = std::vector<std::byte>(); });
}

}  // namespace muster::formats
