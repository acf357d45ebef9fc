// Convolutions whose taps lie far apart, as in segmentation networks.

#include <algorithm>

#include "kernels/cpu/conv.hpp"

namespace muster::cpu {
namespace {

/// Calls visit(output pixel, input pixel) for those of `pixels` whose `tap` lies inside the image.
void for_each_inside(const Geometry& geometry, int64_t tap, Range pixels, FunctionRef<void(int64_t, int64_t)> visit) {
    const op::WindowAxis& across = geometry.window[2];
    const int64_t width = geometry.output[2];
    const int64_t column = tap % across.size;
    const Range xs = across.positions_inside(column, width, geometry.input[2]);
    for (int64_t row = pixels.begin / width; row * width < pixels.end; ++row) {
        geometry.for_each_input_row(geometry.row(row), [&](int64_t first_pixel, int64_t first_tap) {
            if (first_tap != tap - column) return;
            const int64_t end = std::min(xs.end, pixels.end - row * width);
            for (int64_t x = std::max(xs.begin, pixels.begin - row * width); x < end; ++x)
                visit(row * width + x, first_pixel + across.coordinate(x, column));
        });
    }
}

/// An image as a batch of smaller ones, each of the pixels that are a whole number of dilations apart.
class Phases {
public:
    explicit Phases(const Geometry& geometry)
        : batch_(geometry.batch),
          size_{geometry.input[1], geometry.input[2]},
          step_{geometry.window[1].dilation, geometry.window[2].dilation},
          small_{ceil_div(size_[0], step_[0]), ceil_div(size_[1], step_[1])} {}

    Shape shape(int64_t channels) const { return {batch_ * step_[0] * step_[1], channels, small_[0], small_[1]}; }

    Layout layout(int64_t channels) const {
        const Shape sizes = shape(channels);
        return Layout::contiguous({sizes[0], sizes[2], sizes[3], channels}).permuted({0, 3, 1, 2});
    }

    /// The phases that are a pixel short end in zeros, which is what the padding there would be.
    Operand split(Planner& planner, const Operand& image) const {
        const Operand phases = planner.allocate(DType::f32, layout(image.shape()[1]));
        move(planner, image, phases, true);
        return phases;
    }

    void join(Planner& planner, const Operand& phases, const Operand& image) const {
        move(planner, phases, image, false);
    }

private:
    /// The pixel of the whole that a pixel of the phases is, or -1.
    int64_t origin(int64_t pixel) const {
        const int64_t phase = pixel / small_[1] / small_[0];
        const int64_t y = pixel / small_[1] % small_[0] * step_[0] + phase / step_[1] % step_[0];
        const int64_t x = pixel % small_[1] * step_[1] + phase % step_[1];
        return y < size_[0] && x < size_[1] ? (phase / step_[1] / step_[0] * size_[0] + y) * size_[1] + x : -1;
    }

    void move(Planner& planner, const Operand& from, const Operand& to, bool splits) const {
        const int64_t channels = from.shape()[1];
        const Split parts(shape(1).numel(), channels, planner.options().threads);
        launch(planner, splits ? "split_phases" : "join_phases", {from}, {to}, [=, *this](Arguments arguments) {
            parts.run([&](Range pixels, int) {
                for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
                    const int64_t whole = origin(pixel);
                    if (whole >= 0) {
                        std::copy_n(arguments.at<const float>(0) + (splits ? whole : pixel) * channels, channels,
                                    arguments.at<float>(1) + (splits ? pixel : whole) * channels);
                    } else if (splits) {
                        std::fill_n(arguments.at<float>(1) + pixel * channels, channels, 0.F);
                    }
                }
            });
        });
    }

    int64_t batch_;
    std::array<int64_t, 2> size_;
    std::array<int64_t, 2> step_;
    std::array<int64_t, 2> small_;
};

}  // namespace

double share_inside(const Geometry& geometry) {
    double share = 1;
    for (size_t axis = 0; axis < geometry.window.size(); ++axis) {
        const op::WindowAxis& window = geometry.window[axis];
        int64_t inside = 0;
        for (int64_t tap = 0; tap < window.size; ++tap)
            inside +=
                std::max<int64_t>(window.positions_inside(tap, geometry.output[axis], geometry.input[axis]).size(), 0);
        share *= static_cast<double>(inside) / static_cast<double>(window.size * geometry.output[axis]);
    }
    return share;
}

void plan_tap_by_tap(const Convolution& conv) {
    const Geometry& geometry = conv.geometry;
    const int64_t channels = geometry.channels;
    const int64_t columns = conv.output_channels();
    const Gemm<float> gemm(channels, columns);
    const Operand flat = with_flat_taps(conv.planner, conv.weight);
    const Operand weights = pack_matrices(conv.planner, gemm, flat.viewed_as(flat.layout.permuted({2, 1, 0})));
    const GemmTasks tasks(
        {1, geometry.rows() * geometry.output[2], columns, geometry.taps() * channels, gemm.panel_width(), 192, true},
        conv.threads());
    const int64_t stride = in_odd_lines(channels);
    const Scratch scratch(conv.planner, DType::f32, tasks.most_rows() * (stride + columns), tasks.count());

    launch(conv.planner, "conv_by_taps", {conv.image, weights, conv.bias, conv.residual},
           {conv.result, scratch.operand},
           [=, lane_stride = scratch.stride, epilogue = epilogue_for<float>(conv.activation)](Arguments arguments) {
               tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& /*next*/, int lane) {
                   const int64_t width = task.columns.size();
                   float* gathered = arguments.at<float>(matmul_scratch) + lane * lane_stride;
                   float* products = gathered + tasks.most_rows() * stride;
                   const auto result = [&](int64_t pixel) {
                       return arguments.at<float>(matmul_result) + pixel * columns + task.columns.begin;
                   };
                   for (int64_t pixel = task.rows.begin; pixel < task.rows.end; ++pixel)
                       std::fill_n(result(pixel), width, 0.F);

                   for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
                       int64_t rows = 0;
                       for_each_inside(geometry, tap, task.rows, [&](int64_t /*to*/, int64_t from) {
                           std::copy_n(arguments.at<const float>(op::matmul_data) + from * channels, channels,
                                       gathered + rows++ * stride);
                       });
                       if (rows == 0) continue;
                       const float* panels = arguments.at<const float>(op::matmul_weight) +
                                             tap * gemm.packed_elements(columns) +
                                             gemm.packed_elements(task.columns.begin);
                       gemm.multiply(GemmOperands<float>{rows, width, gathered, stride, panels, products, width});
                       const float* product = products;
                       for_each_inside(geometry, tap, task.rows, [&](int64_t to, int64_t /*from*/) {
                           std::transform(product, product + width, result(to), result(to), std::plus());
                           product += width;
                       });
                   }

                   const Epilogue<float> finishing = with_operands(epilogue, arguments);
                   for (int64_t pixel = task.rows.begin; pixel < task.rows.end; ++pixel) {
                       finishing.shifted(task.columns.begin, pixel * columns + task.columns.begin)
                           .finish(result(pixel), result(pixel), width);
                   }
               });
           });
}

bool plan_winograd_on_phases(const Convolution& conv) {
    const auto keeps_size = [](const op::WindowAxis& axis) {
        return axis.size == 3 && axis.stride == 1 && axis.pad_begin == axis.dilation && axis.pad_end == axis.dilation;
    };
    const Geometry& geometry = conv.geometry;
    if (conv.image.layout.rank() != 4 || !keeps_size(geometry.window[1]) || !keeps_size(geometry.window[2]) ||
        geometry.window[1].dilation > geometry.input[1] || geometry.window[2].dilation > geometry.input[2])
        return false;
    const Phases phases(geometry);
    const int64_t outputs = conv.output_channels();
    // The zeros that fill the phases are work that the estimate for Winograd's algorithm takes for useful.
    if (4 * phases.shape(outputs).numel() > 5 * conv.result.shape().numel()) return false;

    Convolution plain = conv;
    plain.geometry = Geometry(op::Window(2, {3, 1, 1, 1, 1}), phases.shape(geometry.channels), phases.shape(outputs));
    const int64_t tile = choose_winograd_tile(plain);
    if (tile == 0) return false;
    plain.image = phases.split(conv.planner, conv.image);
    if (conv.residual) plain.residual = phases.split(conv.planner, conv.residual);
    plain.result = conv.planner.allocate(DType::f32, phases.layout(outputs));
    plan_winograd(plain, tile);
    phases.join(conv.planner, plain.result, conv.result);
    return true;
}

}  // namespace muster::cpu
