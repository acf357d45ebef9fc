#include "kernels/gpu/planning.hpp"

#include <algorithm>
#include <cmath>

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/fold.cl"
#include "kernels/gpu/source/pool.cl"

/// Through an image that is a volume, with the batch and channel of `source` and then the three coordinates.
StridedIterator iterate_with_coordinates(const Layout& result, const Layout& source) {
    const Shape& shape = result.shape;
    return iterate_over({result, leading_axes(source, 2, shape), coordinate_along(shape, 2), coordinate_along(shape, 3),
                         coordinate_along(shape, 4)});
}

}  // namespace

Layout as_volume(Layout layout, int first) {
    while (layout.rank() < first + spatial_axes) {
        layout.shape.insert(first, 1);
        layout.strides.insert(first, 0);
    }
    return layout;
}

op::Window as_volume(op::Window window) {
    window.insert(window.begin(), spatial_axes - window.size(), op::WindowAxis{});
    return window;
}

int64_t describe_sliding(const op::Window& window, const Layout& image, const Shape& result, Sliding* axes) {
    auto reach = static_cast<double>(image.extent().size());
    for (int i = 0; i < spatial_axes; ++i) {
        const op::WindowAxis& axis = window[i];
        axes[i] = {.taps = divisor_of(axis.size),
                   .positions = divisor_of(result[2 + i]),
                   .size = image.shape[2 + i],
                   .image_step = step_along(image, 2 + i),
                   .stride = axis.stride,
                   .dilation = static_cast<int>(axis.dilation),
                   .pad_begin = static_cast<int>(axis.pad_begin)};
        // A run of pixels may go a few strides beyond the last position.
        const int64_t beyond = axis.pad_begin + axis.pad_end + axis.span() + axis.dilation + 4 * axis.stride;
        reach += static_cast<double>(beyond) * std::max(std::abs(static_cast<double>(axes[i].image_step)), 1.0);
    }
    return static_cast<int64_t>(std::min(reach, static_cast<double>(max_elements)));
}

Operand plan(const Request& request, const op::Pool& pool) {
    const Operand& image = request.inputs[0];
    if (!is_float(image.dtype)) {
        const Operand reals = mapped(request.planner, image, {}, DType::f32);
        const Operand largest =
            plan(Request{{}, request.planner, {&reals, 1}, {DType::f32, request.result.shape}}, pool);
        return mapped(request.planner, largest, {}, image.dtype);
    }
    const Operand result = request.allocate_result(image.layout.order());
    const op::Window window = as_volume(pool.window);
    const Layout to = as_volume(result.layout);

    PoolParameters parameters{.iterator = iterate_with_coordinates(to, image.layout),
                              .is_max = pool.kind == op::Pooling::max,
                              .counts_padding = pool.kind == op::Pooling::average_with_padding};
    const int64_t reach = describe_sliding(window, as_volume(image.layout), to.shape, parameters.axes);
    std::ranges::transform(window, parameters.pad_end, &op::WindowAxis::pad_end);
    launch_for_each(request.planner, op::Pool::name,
                    Source("pool").compute_for({image.dtype, result.dtype}).include("combine").include("windows"),
                    parameters.iterator.count, parameters, {image}, {result}, reach);
    return result;
}

Operand plan(const Request& request, const op::Fold& fold) {
    const Operand& columns = request.inputs[0];
    Layout one_tap = columns.layout;
    one_tap.shape.erase(2);
    one_tap.strides.erase(2);
    const Operand result = request.allocate_result(one_tap.order());
    const Layout from = as_volume(one_tap);
    const op::Window window = as_volume(fold.window);

    FoldParameters parameters{.iterator = iterate_with_coordinates(as_volume(result.layout), from)};
    int64_t tap_step = step_along(columns.layout, 2);
    int64_t reach = 0;
    for (int i = spatial_axes - 1; i >= 0; --i) {
        const op::WindowAxis& axis = window[i];
        parameters.axes[i] = {.stride = divisor_of(axis.stride),
                              .dilation = axis.dilation,
                              .pad_begin = axis.pad_begin,
                              .taps = axis.size,
                              .positions = from.shape[2 + i],
                              .tap_step = tap_step,
                              .position_step = step_along(from, 2 + i)};
        tap_step *= axis.size;
        reach = std::max({reach, axis.pad_begin, axis.span(), axis.stride});
    }
    launch_for_each(request.planner, op::Fold::name, Source("fold").compute_in(columns.dtype),
                    parameters.iterator.count, parameters, {columns}, {result}, reach);
    return result;
}

}  // namespace muster::gpu
