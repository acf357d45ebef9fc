#include "kernels/gpu/planning.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/grid_sample.cl"

}  // namespace

Operand plan(const Request& request, const op::GridSample& options) {
    using enum op::GridSample::Outside;
    const Operand& image = request.inputs[0];
    const Operand& grid = request.inputs[1];
    const Operand result = request.allocate_result(image.layout.order());
    const int axes = image.layout.rank() - 2;

    Layout points{result.shape(), grid.layout.strides.sub(0, axes + 1)};
    points.strides.insert(1, 0);
    GridSampleParameters parameters{
        .iterator = iterate_over({result.layout, leading_axes(image.layout, 2, result.shape()), points}),
        .sizes = {1, 1, 1},
        .coordinate_step = grid.layout.strides[-1],
        .is_volume = axes == 3,
        .taps = options.taps(),
        .keeps_inside = options.outside != zeros,
        .reflects = options.outside == reflection,
        .aligns_corners = options.align_corners,
        .cubic_a = scalar_bits(image.dtype, op::GridSample::cubic_a)};
    for (int i = 0; i < axes; ++i) {
        parameters.sizes[i] = image.shape()[-1 - i];
        parameters.image_steps[i] = step_along(image.layout, -1 - i);
    }
    launch_for_each(request.planner, op::GridSample::name, Source("grid_sample").compute_in(image.dtype),
                    parameters.iterator.count, parameters, {image, grid}, {result});
    return result;
}

}  // namespace muster::gpu
