#include <algorithm>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/named/define.hpp"
#include "ops/primitives/indexing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace indexing_topic {
namespace {

/// The primitives count negative indices from the end, which would hide a mistake that PyTorch reports.
Value checked(Value index) {
    require(index.dtype() == DType::i64 || index.dtype() == DType::i32, "indices must be int64 or int32, not {}",
            index.dtype());
    const Value wide = cast(index, DType::i64);
    const Value would_wrap = binary(Function::bit_and, binary(Function::less, wide, scalar_like(wide, 0)),
                                    binary(Function::less, scalar_like(wide, -max_elements), wide));
    return where(would_wrap, wide + refused_index_shift, wide);
}

Value embedding(Value input, Value weight, std::optional<int64_t> padding_idx) {
    require(weight.rank() == 2, "weight must have 2 axes, not shape {}", weight.shape());
    if (padding_idx.value_or(0) != 0) checked_index(*padding_idx, weight.size(0));
    return gather(weight, checked(input), 0);
}

Value index_select(Value input, int64_t dim, Value index) {
    require(index.rank() <= 1, "index must have at most one axis, not shape {}", index.shape());
    if (input.rank() == 0) return reshape(index_select(flatten(input), dim, index), {});
    return gather(input, checked(flatten(index)), dim);
}

Value gather_along(Value input, int64_t dim, Value index) {
    const Value x = input.rank() == 0 ? flatten(input) : input;
    normalize_axis(dim, x.rank());
    if (index.shape().numel() == 0) return copy(full(x.builder(), index.shape(), 0, x.dtype()));
    return reshape(gather_elements(x, checked(index.rank() == 0 ? flatten(index) : index), dim), index.shape());
}

template <bool Upper>
Value triangle(Value input, int64_t diagonal) {
    require(input.rank() >= 2, "input must have at least 2 axes, not shape {}", input.shape());
    const auto shift = static_cast<double>(std::clamp(diagonal, -max_elements, max_elements));
    const Value row = unsqueeze(arange(input.builder(), input.size(-2)), 1) + shift;
    const Value column = arange(input.builder(), input.size(-1));
    return where(binary(Function::less_equal, Upper ? row : column, Upper ? column : row), input,
                 scalar_like(input, 0));
}

constexpr std::array entries{
    define<embedding>("embedding(input, weight, padding_idx=None)"),
    define<index_select>("index_select(input, dim, index)"),
    define<gather_along>("gather(input, dim, index)"),
    define<triangle<false>>("tril(input, diagonal=0)"),
    define<triangle<true>>("triu(input, diagonal=0)"),
};

}  // namespace
}  // namespace indexing_topic

std::span<const Entry> indexing_ops() { return indexing_topic::entries; }

}  // namespace muster::op::named
