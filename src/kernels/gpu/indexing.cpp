// Primitives that follow indices, and so may fault.

#include "kernels/gpu/planning.hpp"
#include "kernels/gpu/rows.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/gather.cl"
#include "kernels/gpu/source/resample.cl"
#include "kernels/gpu/source/scatter.cl"
#include "kernels/gpu/source/update_slice.cl"

/// A layout's row through each element of `shape`, which is no larger outside the axis.
Layout rows_beside(const Layout& layout, const Shape& shape, int axis) {
    Layout result{shape, layout.strides};
    result.strides[axis] = 0;
    return result;
}

/// The first axis of `list` laid along one axis of `shape`.
Layout spread_along(const Layout& list, const Shape& shape, int axis) {
    Layout result = coordinate_along(shape, axis);
    result.strides[axis] = list.strides[0];
    return result;
}

/// The indices have the result's shape.
void gather(Planner& planner, const char* name, const Operand& data, int axis, const Operand& indices,
            const Operand& result) {
    const DType bits = bits_dtype(data.dtype);
    const GatherParameters parameters{
        .iterator = iterate_over({result.layout, rows_beside(data.layout, result.shape(), axis), indices.layout}),
        .size = data.shape()[axis],
        .data_step = step_along(data.layout, axis),
        .dtype = static_cast<i64>(bits)};
    launch_for_each(planner, name, Source("gather").compute_in(bits).include("faults"), parameters.iterator.count,
                    parameters, {data, indices}, {result, planner.fault_record()});
}

/// Whether sorting the indices first is quicker than an item for each row.
bool is_worth_sorting(const Planner& planner, const Shape& updates, int axis) {
    const int64_t rows = updates.numel() / updates[axis];
    return updates[axis] > 128 && rows < compute_units(planner) * 32;
}

}  // namespace

Operand plan(const Request& request, const op::Gather& options) {
    const Operand& data = request.inputs[0];
    const Operand& list = request.inputs[1];
    const Operand result = request.allocate_result(data.layout.order());
    Layout indices = spread_along(list.layout, result.shape(), options.axis);
    indices.offset = list.layout.offset;
    gather(request.planner, op::Gather::name, data, options.axis, list.viewed_as(indices), result);
    return result;
}

Operand plan(const Request& request, const op::GatherElements& options) {
    const Operand result = request.allocate_result(request.inputs[1].layout.order());
    gather(request.planner, op::GatherElements::name, request.inputs[0], options.axis, request.inputs[1], result);
    return result;
}

Operand plan(const Request& request, const op::UpdateSlice& options) {
    const Operand& buffer = request.inputs[0];
    const Operand& update = request.inputs[1];
    const Operand& offsets = request.inputs[2];
    if (update.shape().numel() == 0) return buffer;
    if (options.is_assignment) {
        plan_copy(request.planner, update, buffer);
        return buffer;
    }
    const Layout place{update.shape(), buffer.layout.strides};
    const Layout each_offset = spread_along({offsets.shape(), {step_along(offsets.layout, 0)}}, update.shape(), 0);
    const UpdateSliceParameters parameters{.iterator = iterate_over({place, update.layout, each_offset}),
                                           .size = buffer.shape()[options.axis],
                                           .count = update.shape()[options.axis],
                                           .buffer_step = step_along(buffer.layout, options.axis),
                                           .dtype = static_cast<i64>(bits_dtype(buffer.dtype))};
    launch_for_each(request.planner, op::UpdateSlice::name,
                    Source("update_slice").compute_in(bits_dtype(buffer.dtype)).include("faults"),
                    update.shape().numel(), parameters, {update, offsets}, {buffer, request.planner.fault_record()});
    return buffer;
}

Operand plan(const Request& request, const op::ScatterElements& scatter) {
    Planner& planner = request.planner;
    const int axis = scatter.axis;
    const Operand& indices = request.inputs[1];
    const Operand& updates = request.inputs[2];
    const Operand& result = request.inputs[0];
    if (updates.shape().numel() == 0) return result;

    const int64_t size = result.shape()[axis];
    const bool sorts = is_worth_sorting(planner, updates.shape(), axis);
    const Operand order = sorts ? order_of_indices(planner, indices, axis, size) : Operand{};
    const Shape rows = row_starts(updates.layout, axis).shape;
    const auto starts = [&](const Operand& operand) { return rows_beside(operand.layout, rows, axis); };
    const DType dtype = scatter.combine == op::Function::cast ? bits_dtype(result.dtype) : result.dtype;
    const ScatterParameters parameters{
        .starts = iterate_over({starts(result), starts(updates), starts(indices), starts(order ? order : indices)}),
        .rows = divisor_of(rows.numel()),
        .row_length = updates.shape()[axis],
        .size = size,
        .result_step = step_along(result.layout, axis),
        .update_step = step_along(updates.layout, axis),
        .index_step = step_along(indices.layout, axis),
        .order_step = order ? step_along(order.layout, axis) : 0,
        .how = combine_number(scatter.combine),
        .dtype = static_cast<i64>(dtype)};
    launch_for_each(planner, op::ScatterElements::name,
                    Source("scatter").compute_in(dtype).include("faults").include("combine"),
                    (order ? updates.shape() : rows).numel(), parameters, {updates, indices, order},
                    {result, planner.fault_record()});
    return result;
}

Operand plan(const Request& request, const op::Resample& resample) {
    const int axis = resample.axis;
    const Operand& data = request.inputs[0];
    const Operand& indices = request.inputs[1];
    const Operand& weights = request.inputs[2];
    const Operand result = request.allocate_result(data.layout.order());
    const Shape& shape = result.shape();
    const ResampleParameters parameters{.iterator = iterate_over({result.layout, rows_beside(data.layout, shape, axis),
                                                                  spread_along(indices.layout, shape, axis),
                                                                  spread_along(weights.layout, shape, axis)}),
                                        .size = data.shape()[axis],
                                        .data_step = step_along(data.layout, axis),
                                        .taps = indices.shape()[1],
                                        .index_step = step_along(indices.layout, 1),
                                        .weight_step = step_along(weights.layout, 1)};
    launch_for_each(request.planner, op::Resample::name, Source("resample").compute_in(data.dtype).include("faults"),
                    parameters.iterator.count, parameters, {data, indices, weights},
                    {result, request.planner.fault_record()});
    return result;
}

}  // namespace muster::gpu
