// Windows that keep channels apart: depthwise convolution and pooling, vectorised across channels.

#include "kernels/cpu/simd/sliding.hpp"

#include <algorithm>
#include <utility>

#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/planes.hpp"

namespace muster::cpu {
namespace {

Split split_rows(const Geometry& geometry, int threads) {
    const double cost =
        static_cast<double>(geometry.output[2] * geometry.channels) * static_cast<double>(geometry.window[2].size);
    return {geometry.rows(), static_cast<int64_t>(std::min(cost, 1e9)), threads};
}

/// Calls visit(row to compute, its position) for a range of output rows.
template <class T, class Visit>
void for_each_row(const Geometry& geometry, Range range, const T* image, T* result, const Visit& visit) {
    std::vector<TapRow<T>> inputs;
    for (int64_t index = range.begin; index < range.end; ++index) {
        const Geometry::Row position = geometry.row(index);
        inputs.clear();
        geometry.for_each_input_row(
            position, [&](int64_t pixel, int64_t tap) { inputs.push_back({image + pixel * geometry.channels, tap}); });
        T* output = result + index * geometry.output[2] * geometry.channels;
        visit(
            SlidingRow<T>{inputs, geometry.window[2], geometry.input[2], geometry.output[2], geometry.channels, output},
            position);
    }
}

/// The taps along an axis that lie inside the padded input.
int64_t padded_taps(op::WindowAxis axis, int64_t position, int64_t length) {
    const int64_t padded = std::exchange(axis.pad_begin, 0) + length + axis.pad_end;
    return axis.taps_inside(position, padded).size();
}

template <class T>
void pool_row(const SlidingKernels<T>& kernels, op::Pooling kind, const Geometry& geometry, const SlidingRow<T>& row,
              const Geometry::Row& position) {
    if (kind == op::Pooling::max) return kernels.max(row);
    if (kind == op::Pooling::average) return kernels.average(row, std::ssize(row.rows), {0, row.input_width});
    const int64_t rows = padded_taps(geometry.window[0], position.z, geometry.input[0]) *
                         padded_taps(geometry.window[1], position.y, geometry.input[1]);
    kernels.average(row, rows, {-row.window.pad_begin, row.input_width + row.window.pad_end});
}

/// First down the window's rows, which is one long run, and then along them.
template <class T>
void largest_bytes(const Geometry& geometry, Range range, Arguments arguments) {
    const auto raise = [](T* largest, const T* others, int64_t count) {
        for (int64_t i = 0; i < count; ++i) largest[i] = std::max(largest[i], others[i]);
    };
    std::vector<T> columns;
    for_each_row(geometry, range, arguments.at<const T>(0), arguments.at<T>(1),
                 [&](const SlidingRow<T>& row, const Geometry::Row&) {
                     columns.assign(row.input_width * row.channels, std::numeric_limits<T>::lowest());
                     for (const TapRow<T>& input : row.rows) raise(columns.data(), input.pixels, std::ssize(columns));
                     std::fill_n(row.output, row.output_width * row.channels, std::numeric_limits<T>::lowest());
                     for (int64_t x = 0; x < row.output_width; ++x) {
                         const Range taps = row.window.taps_inside(x, row.input_width);
                         for (int64_t tap = taps.begin; tap < taps.end; ++tap)
                             raise(row.output + x * row.channels,
                                   columns.data() + row.window.coordinate(x, tap) * row.channels, row.channels);
                     }
                 });
}

}  // namespace

Operand pack_depthwise_weights(Planner& planner, const Operand& weight) {
    Shape taps_first = identity_axes(weight.layout.rank());
    std::rotate(taps_first.begin(), taps_first.begin() + 1, taps_first.end());
    return in_order(planner, weight, taps_first);
}

void plan_depthwise(const Convolution& conv) {
    const Operand weights = pack_depthwise_weights(conv.planner, conv.weight);
    const Split split = split_rows(conv.geometry, conv.threads());
    visit_float(conv.result.dtype, [&]<class T>(T) {
        launch(conv.planner, "depthwise", {conv.image, weights, conv.bias, conv.residual}, {conv.result},
               [split, geometry = conv.geometry, kernels = sliding_kernels<T>(),
                epilogue = epilogue_for<T>(conv.activation)](Arguments arguments) {
                   T* result = arguments.at<T>(matmul_result);
                   split.run([&](Range range, int) {
                       for_each_row(geometry, range, arguments.at<const T>(op::matmul_data), result,
                                    [&](const SlidingRow<T>& row, const Geometry::Row&) {
                                        kernels.convolve(
                                            row, arguments.at<const T>(op::matmul_weight),
                                            with_operands(epilogue, arguments).shifted(0, row.output - result));
                                    });
                   });
               });
    });
}

Operand plan(const Request& request, const op::Pool& pool) {
    if (const Operand result = plan_on_planes(request, pool)) return result;
    const Operand image = channels_last(request.planner, request.inputs[0]);
    const Operand result = request.allocate_result(channels_last_axes(image.layout.rank()));
    const Geometry geometry(pool.window, image.shape(), result.shape());
    const Split split = split_rows(geometry, request.threads());
    if (op::is_byte(result.dtype)) {
        const auto kernel = result.dtype == DType::u8 ? largest_bytes<std::uint8_t> : largest_bytes<std::int8_t>;
        launch(request.planner, op::Pool::name, {image}, {result},
               [=](Arguments arguments) { split.run([&](Range range, int) { kernel(geometry, range, arguments); }); });
        return result;
    }
    visit_float(result.dtype, [&]<class T>(T) {
        launch(request.planner, op::Pool::name, {image}, {result},
               [split, geometry, kind = pool.kind, kernels = sliding_kernels<T>()](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for_each_row(geometry, range, arguments.at<const T>(0), arguments.at<T>(1),
                                    [&](const SlidingRow<T>& row, const Geometry::Row& position) {
                                        pool_row(kernels, kind, geometry, row, position);
                                    });
                   });
               });
    });
    return result;
}

}  // namespace muster::cpu
