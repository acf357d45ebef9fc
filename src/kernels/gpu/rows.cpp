#include "kernels/gpu/rows.hpp"

#include <algorithm>
#include <bit>

namespace muster::gpu {
namespace {

/// A power of two from 1 to `most`, which is one too: the least that is not below `wanted`, if there is one.
int64_t power_of_two(int64_t wanted, int64_t most) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<u64>(std::clamp<int64_t>(wanted, 1, most))));
}

}  // namespace

i64 combine_number(op::Function function) {
    switch (function) {
        case op::Function::add: return combine_add;
        case op::Function::mul: return combine_mul;
        case op::Function::min: return combine_min;
        case op::Function::max: return combine_max;
        default: return combine_replace;
    }
}

Rows rows_along(int axis, int64_t length, const Layout& result, const Layout& data, const Layout& third) {
    return {.starts = iterate_over({row_starts(result, axis), row_starts(data, axis), row_starts(third, axis)}),
            .result_step = step_along(result, axis),
            .data_step = step_along(data, axis),
            .third_step = step_along(third, axis),
            .row_length = length,
            .parts = 1,
            .part_length = length,
            .team_size = 1};
}

Teams::Teams(const Planner& planner, const Compiled& compiled, const Layout& data, int axis, bool may_cut)
    : compiled_(compiled),
      axis_(axis),
      length_(data.shape[axis]),
      count_(row_starts(data, axis).shape.numel()),
      is_across_(count_ > 1 && innermost_axis(data) != axis),
      part_length_(length_) {
    // Eight elements pay for an item's share of the barriers, and eight neighbours make a memory transaction.
    const int64_t group = compiled.group_size();
    const int64_t most = is_across_ ? std::max<int64_t>(group / power_of_two(count_, 32), 1) : group;
    team_size_ = power_of_two(std::max(length_ / 8, is_across_ ? 1 : std::min<int64_t>(length_, 8)), most);
    while (team_size_ > 1 && count_ * team_size_ > most_grid_items) team_size_ /= 2;
    if (!may_cut) return;

    // Another launch takes as long as about 32 elements for each item. Beyond 1,024, rounding errors pile up.
    const int64_t per_item = length_ / team_size_;
    const int64_t to_fill = ceil_div(compute_units(planner) * 1024, count_ * team_size_);
    const int64_t parts = std::max(std::min(to_fill, per_item / 32), ceil_div(per_item, 1024));
    if (parts <= 1) return;
    part_length_ = round_up(ceil_div(length_, std::min(parts, 64 * team_size_)), team_size_);
    parts_ = ceil_div(length_, part_length_);
}

Rows Teams::rows(const Layout& result, const Layout& data, const Layout& third) const {
    Rows rows = rows_along(axis_, length_, result, data, third);
    rows.parts = parts_;
    rows.part_length = part_length_;
    rows.team_size = team_size_;
    rows.is_across = is_across_ ? 1 : 0;
    return rows;
}

KernelPointer Teams::kernel(Parameters parameters) const {
    return compiled_.on_groups(ceil_div(count_ * parts_, compiled_.group_size() / team_size_), parameters);
}

Operand allocate_rows(Planner& planner, DType dtype, const Layout& pattern, int axis, int64_t length) {
    Shape shape = pattern.shape;
    shape[axis] = length;
    return planner.allocate(dtype, Layout::in_order(shape, pattern.order()));
}

}  // namespace muster::gpu
