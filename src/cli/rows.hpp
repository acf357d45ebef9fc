#pragma once

// Cutting and joining contiguous host tensors along their first axis.

#include <span>

#include "base/integers.hpp"
#include "muster/tensor.hpp"

namespace muster::cli {

/// A view that keeps the tensor's memory alive.
Tensor rows_of(const Tensor& tensor, Range rows);

/// A view with a new first axis of size 1.
Tensor as_one_row(const Tensor& tensor);

/// All axes but the first.
inline Shape row_shape(const Shape& shape) { return shape.sub(1, shape.rank()); }

/// The rows of all parts, which must match. There is at least one part.
Tensor join_rows(std::span<const Tensor> parts);

}  // namespace muster::cli
