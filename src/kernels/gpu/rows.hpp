#pragma once

// The planners' side of kernels that work along the rows of one axis.

#include "kernels/gpu/planning.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/combine.cl"
#include "kernels/gpu/source/rows.cl"

/// The number that `combine` takes for add, mul, min, max, or cast, which replaces.
i64 combine_number(op::Function function);

/// Rows of `length` in one part each, for one item each. The layouts differ only in their sizes along the axis.
Rows rows_along(int axis, int64_t length, const Layout& result, const Layout& data, const Layout& third);

/// How the rows of a layout are dealt out to the teams of a kernel.
class Teams {
public:
    /// Few long rows are cut into parts if `may_cut` allows it. Then one team can go through all of a row's parts.
    Teams(const Planner& planner, const Compiled& compiled, const Layout& data, int axis, bool may_cut = true);

    int64_t parts() const { return parts_; }

    /// `result` may have any size along the axis.
    Rows rows(const Layout& result, const Layout& data, const Layout& third) const;
    Rows rows(const Layout& result, const Layout& data) const { return rows(result, data, data); }

    KernelPointer kernel(Parameters parameters) const;

private:
    const Compiled& compiled_;
    int axis_;
    int64_t length_;
    int64_t count_;
    bool is_across_;
    int64_t team_size_;
    int64_t parts_ = 1;
    int64_t part_length_;
};

/// A dense operand like `pattern`, but for its size along the axis.
Operand allocate_rows(Planner& planner, DType dtype, const Layout& pattern, int axis, int64_t length);

}  // namespace muster::gpu
