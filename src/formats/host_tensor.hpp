#pragma once

#include <memory>
#include <utility>

#include "formats/array.hpp"
#include "muster/tensor.hpp"

namespace muster::formats {

/// A host tensor that takes over the array's memory.
inline Tensor adopt(Array array) {
    if (array.bytes.empty()) return Tensor::empty(array.dtype, array.shape, "cpu");
    const auto owner = std::make_shared<std::vector<std::byte>>(std::move(array.bytes));
    return Tensor::wrap(owner->data(), array.dtype, array.shape, {}, [owner] { *owner = std::vector<std::byte>(); });
}

}  // namespace muster::formats
