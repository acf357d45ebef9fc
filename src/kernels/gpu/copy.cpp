#include <algorithm>
#include <array>

#include "base/key.hpp"
#include "kernels/gpu/expression.hpp"
#include "kernels/gpu/planning.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/transpose.cl"

/// With each element once: axes that are broadcast get a size of 1.
Layout without_repeats(Layout layout) {
    for (int axis = 0; axis < layout.rank(); ++axis) {
        if (layout.strides[axis] == 0) layout.shape[axis] = std::min<int64_t>(layout.shape[axis], 1);
    }
    return layout;
}

/// Null where a plain copy does as well.
KernelPointer transposition(Planner& planner, DType bits, std::array<Layout, 2> layouts, int64_t reach) {
    collapse_axes(layouts);
    const auto& [result, data] = layouts;
    const int columns = result.rank() - 1;
    const int rows = innermost_axis(data);
    // A few interleaved streams are served by the cache, while most of a tile would be idle.
    if (rows < 0 || rows == columns || data.strides[columns] == 0 || data.shape[rows] < 4 || data.shape[columns] < 8) {
        return nullptr;
    }
    const int64_t shared_bytes = transpose_tile * transpose_pitch * (bits == DType::f32 ? 4 : 8);
    if (shared_bytes > planner.device().limits.shared_bytes) return nullptr;

    const auto matrices = [&](const Layout& layout) { return row_starts(row_starts(layout, rows), columns); };
    const TransposeParameters parameters{.matrices = iterate_over({matrices(result), matrices(data)}),
                                         .rows = data.shape[rows],
                                         .columns = data.shape[columns],
                                         .data_row_step = data.strides[rows],
                                         .data_column_step = data.strides[columns],
                                         .result_row_step = result.strides[rows],
                                         .result_column_step = result.strides[columns],
                                         .dtype = static_cast<i64>(bits)};
    const int64_t tiles = ceil_div(parameters.rows, transpose_tile) * ceil_div(parameters.columns, transpose_tile);
    const int64_t groups = tiles * parameters.matrices.count;
    if (groups > most_grid_items / most_items) return nullptr;  // a plain copy loops, and so fits any grid
    return Compiled(planner, Source("transpose").compute_in(bits).share(transpose_tile * transpose_pitch), reach)
        .on_groups(groups, parameters);
}

KernelPointer copy_kernel(Planner& planner, const Operand& source, const Layout& destination) {
    const Operand bits{source.buffer, bits_dtype(source.dtype), source.layout};
    const int64_t reach = reach_of({source, source.viewed_as(destination)});
    if (auto kernel = transposition(planner, bits.dtype, {destination, source.layout}, reach)) return kernel;
    const op::Map identity{{{{op::Function::cast}, bits.dtype, {}}}};
    return Expression(planner, identity, {&bits, 1}).kernel(planner, iterate_over({destination, source.layout}), reach);
}

}  // namespace

void plan_copy(Planner& planner, const Operand& source, const Operand& destination) {
    if (source.shape().numel() == 0) return;
    launch(planner, "copy", copy_kernel(planner, source, destination.layout), {source}, {destination});
}

Operand in_order(Planner& planner, const Operand& operand, const Shape& order) {
    if (!operand) return operand;
    Layout dense = Layout::in_order(operand.shape(), order);
    if (!operand.layout.steps_like(dense)) {
        return planner.prepare("copy", operand, dense, Key(), [&] { return copy_kernel(planner, operand, dense); });
    }
    dense.offset = operand.layout.offset;
    return operand.viewed_as(dense);
}

Operand coalesced_with(Planner& planner, const Operand& operand, const Layout& pattern) {
    if (!operand) return operand.viewed_as(Layout{}.broadcast_to(pattern.shape));
    const Layout broadcast = operand.layout.broadcast_to(pattern.shape);
    const Layout stored = without_repeats(broadcast);
    // Below this, the operand stays in the cache, and another launch costs more than it saves.
    constexpr int64_t least_elements = 32 << 10;
    const int along = innermost_axis(pattern);
    const bool is_scattered = along >= 0 && stored.shape[along] > 1 && innermost_axis(stored) != along;
    if (!is_scattered || stored.shape.numel() < least_elements) return operand.viewed_as(broadcast);
    const Operand copy = in_order(planner, operand.viewed_as(stored), pattern.order());
    return copy.viewed_as(copy.layout.broadcast_to(pattern.shape));
}

Operand with_innermost(Planner& planner, const Operand& operand, int axis) {
    if (step_along(operand.layout, axis) == 0 || innermost_axis(operand.layout) == axis) return operand;
    return in_order(planner, operand, order_ending_in(operand.layout, axis));
}

bool has_aligned_rows(const Planner& planner, const Operand& operand, int axis, int64_t elements) {
    const Layout& layout = operand.layout;
    axis = normalize_axis(axis, layout.rank());
    for (int other = 0; other < layout.rank(); ++other) {
        if (other != axis && step_along(layout, other) % elements != 0) return false;
    }
    return planner.is_aligned(operand) && (layout.shape[axis] == 1 || layout.strides[axis] == 1);
}

Operand padded_to_chunks(Planner& planner, const Operand& operand, const Shape& order) {
    const auto axis = static_cast<int>(order[-1]);
    Shape shape = operand.shape();
    shape[axis] = round_up(shape[axis], chunk_elements(operand.dtype));
    const Layout whole = Layout::in_order(shape, order);
    Layout used{operand.shape(), whole.strides};
    if (operand.layout.steps_like(used) && planner.is_aligned(operand)) {
        used.offset = operand.layout.offset;
        return operand.viewed_as(used);
    }
    return planner.prepare("copy", operand, whole, Key(), [&] { return copy_kernel(planner, operand, used); })
        .viewed_as(used);
}

Operand in_chunks(Planner& planner, const Operand& operand, int axis) {
    axis = normalize_axis(axis, operand.layout.rank());
    if (has_aligned_rows(planner, operand, axis, chunk_elements(operand.dtype))) return operand;
    Layout stored = without_repeats(operand.layout);
    stored.shape[axis] = operand.shape()[axis];
    const Operand copy = padded_to_chunks(planner, operand.viewed_as(stored), order_ending_in(stored, axis));
    return copy.viewed_as(copy.layout.broadcast_to(operand.shape()));
}

Operand plan(const Request& request, const op::Concat& concat) {
    const Operand& largest = *std::ranges::max_element(request.inputs, {}, [](const Operand& part) {
        return innermost_axis(part.layout) < 0 ? 0 : part.shape().numel();
    });
    const Operand result = request.allocate_result(largest.layout.order());
    for (size_t i = 0; i < request.inputs.size(); ++i) {
        const Operand& part = request.inputs[i];
        Layout place{part.shape(), result.layout.strides, result.layout.offset};
        for (int axis = 0; axis < place.rank(); ++axis) place.offset += concat.corners[i][axis] * place.strides[axis];
        plan_copy(request.planner, part, result.viewed_as(place));
    }
    return result;
}

}  // namespace muster::gpu
