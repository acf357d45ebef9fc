#include "kernels/cpu/planes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/geometry.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"
#include "kernels/cpu/simd/rows.hpp"

namespace muster::cpu {
namespace {

/// From the first tap of the first window to the last tap of the last.
int64_t reach_of(const op::WindowAxis& axis, int64_t outputs) { return (outputs - 1) * axis.stride + axis.span(); }

bool is_f32_in_planes(const Operand& image) { return image.dtype == DType::f32 && image.layout.is_contiguous(); }

/// Each channel is an image of its own.
Geometry planes_of(const op::Window& window, Shape image, Shape result) {
    for (Shape* shape : {&image, &result}) (*shape)[0] *= std::exchange((*shape)[1], 1);
    return {window, image, result};
}

/// First down the window's rows, and then along them at every position, of which the stride keeps some.
void largest_in_rows(const Geometry& planes, Range range, const float* image, float* result) {
    const auto raise = [loop = find_loop(op::Function::max, DType::f32, DType::f32)](const float* x, const float* y,
                                                                                     float* larger, int64_t count) {
        loop(std::array<const void*, 2>{x, y}.data(), larger, count, {});
        return larger;
    };
    const MatrixCopy copy = matrix_copy(sizeof(float));
    const op::WindowAxis& axis = planes.window[2];
    const int64_t width = planes.input[2];
    const int64_t outputs = planes.output[2];
    const int64_t positions = (outputs - 1) * axis.stride + 1;
    const bool is_padded = axis.pad_begin > 0 || reach_of(axis, outputs) > width;
    std::vector<float> padded(std::max(reach_of(axis, outputs), axis.pad_begin + width), -INFINITY);
    std::vector<float> largest(positions);
    float* columns = padded.data() + axis.pad_begin;
    for (int64_t index = range.begin; index < range.end; ++index) {
        const float* row = nullptr;
        planes.for_each_input_row(planes.row(index), [&](int64_t pixel, int64_t /*tap*/) {
            row = row == nullptr ? image + pixel : raise(row, image + pixel, columns, width);
        });
        if (row == nullptr) {
            std::fill_n(result + index * outputs, outputs, -INFINITY);
            continue;
        }
        if (is_padded && row != columns) std::copy_n(row, width, columns);
        if (is_padded) row = padded.data();
        const float* so_far = row;
        for (int64_t tap = 1; tap < axis.size; ++tap)
            so_far = raise(so_far, row + tap * axis.dilation, largest.data(), positions);
        copy(so_far, {0, axis.stride}, result + index * outputs, {0, 1}, 1, outputs);
    }
}

/// Depthwise convolution without a stride, in strips of rows. Once a strip is padded, each tap meets one contiguous run
/// of it for all windows. The sums of those windows that run over the end of a row are dropped.
class PlaneFilter {
public:
    PlaneFilter(const Geometry& planes, int64_t channels, const op::Formula& activation)
        : planes_(planes),
          channels_(channels),
          width_(reach_of(planes.window[2], planes.output[2])),
          rows_(std::min(std::max(strip_elements / width_, 4 * planes.window[1].dilation), planes.output[1])),
          strips_(ceil_div(planes.output[1], rows_)),
          epilogue_(epilogue_for<float>(activation)) {}

    int64_t items() const { return planes_.batch * strips_; }
    int64_t item_cost() const { return rows_ * width_ * planes_.window[2].size; }
    int64_t scratch_elements() const { return padded_elements() + rows_ * width_; }

    void run(Arguments arguments, Range range, float* scratch) const {
        const op::WindowAxis& down = planes_.window[1];
        const op::WindowAxis& along = planes_.window[2];
        const int64_t outputs = planes_.output[2];
        float* sums = scratch + padded_elements();
        std::vector<WeightedRow<float>> taps;
        for (int64_t y = 0; y < down.size; ++y) {
            for (int64_t x = 0; x < along.size; ++x)
                taps.push_back({scratch + y * down.dilation * width_ + x * along.dilation, 0});
        }
        std::fill_n(scratch, padded_elements(), 0);

        for (int64_t item = range.begin; item < range.end; ++item) {
            const int64_t plane = item / strips_;
            const int64_t channel = plane % channels_;
            const int64_t first = item % strips_ * rows_;
            const int64_t rows = std::min(rows_, planes_.output[1] - first);
            pad(arguments.at<const float>(op::matmul_data) + plane * planes_.input[1] * planes_.input[2],
                {first, first + reach_of(down, rows)}, scratch);
            const float* weight = arguments.at<const float>(op::matmul_weight) + channel * std::ssize(taps);
            for (WeightedRow<float>& tap : taps) tap.weight = *weight++;
            kernels_.blend(taps, sums, (rows - 1) * width_ + outputs);

            const int64_t corner = (plane * planes_.output[1] + first) * outputs;
            const Epilogue<float> epilogue = with_operands(epilogue_, arguments).shifted(channel, corner);
            float* result = arguments.at<float>(matmul_result) + corner;
            static constexpr float zero = 0, one = 1;
            for (int64_t row = 0; row < rows; ++row) {
                kernels_.standardize(sums + row * width_, outputs, &zero, &one, epilogue.shifted(0, row * outputs),
                                     result + row * outputs);
            }
            epilogue.activate(result, rows * outputs);
        }
    }

private:
    /// A strip, its sums and its results share the first-level cache. Wide images still get four rows for each step
    /// between taps, since neighbouring strips pad the same rows again.
    static constexpr int64_t strip_elements = 2048;

    int64_t padded_elements() const { return reach_of(planes_.window[1], rows_) * width_; }

    /// `rows` count from the top of the padding. The columns beside the image are never written, and stay zero.
    void pad(const float* plane, Range rows, float* padded) const {
        const int64_t columns = planes_.input[2];
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            const int64_t y = row - planes_.window[1].pad_begin;
            float* inside = padded + (row - rows.begin) * width_ + planes_.window[2].pad_begin;
            if (y >= 0 && y < planes_.input[1]) {
                std::copy_n(plane + y * columns, columns, inside);
            } else {
                std::fill_n(inside, columns, 0);
            }
        }
    }

    Geometry planes_;
    int64_t channels_;
    int64_t width_;  // of a padded row
    int64_t rows_;   // of output, in a strip
    int64_t strips_;
    Epilogue<float> epilogue_;
    RowKernels<float> kernels_ = row_kernels<float>();
};

bool suits_filter(const Request& request, const op::Conv& conv) {
    const Operand& image = request.inputs[op::matmul_data];
    const Operand& residual = request.inputs[op::matmul_residual];
    const Shape& result = request.result.shape;
    if (!is_f32_in_planes(image) || (residual && !residual.layout.is_contiguous()) || conv.window.size() > 2 ||
        conv.groups != image.shape()[1] || conv.groups != result[1] || image.shape()[-1] < 16)
        return false;
    for (int back = 1; back <= std::ssize(conv.window); ++back) {
        const op::WindowAxis& axis = conv.window[conv.window.size() - back];
        if (axis.stride != 1 || axis.span() > result[-back]) return false;  // or half of the strip would be waste
    }
    // Across channels, one load serves several taps. For a large window that is worth two transposes, unless the
    // channels are too few to fill a vector.
    return op::window_sizes(conv.window).numel() <= 25 || conv.groups < 8;
}

}  // namespace

Operand plan_on_planes(const Request& request, const op::Pool& pool) {
    const Operand& image = request.inputs[0];
    const op::WindowAxis& axis = pool.window.back();
    // The maximum is taken at every position, of which a long stride would waste too many.
    if (pool.kind != op::Pooling::max || !is_f32_in_planes(image) || image.shape()[-1] < 64 || axis.stride > 4 ||
        reach_of(axis, request.result.shape[-1]) > 2 * image.shape()[-1])
        return {};
    const Operand result = request.allocate_result();
    const Geometry planes = planes_of(pool.window, image.shape(), result.shape());
    const Split split(planes.rows(), planes.output[2] * std::min<int64_t>(axis.size, 1 << 10), request.threads());
    launch(request.planner, op::Pool::name, {image}, {result}, [=](Arguments arguments) {
        split.run([&](Range range, int) {
            largest_in_rows(planes, range, arguments.at<const float>(0), arguments.at<float>(1));
        });
    });
    return result;
}

Operand plan_on_planes(const Request& request, const op::Conv& conv) {
    if (!suits_filter(request, conv)) return {};
    Planner& planner = request.planner;
    const Operand& image = request.inputs[op::matmul_data];
    const Operand weight = contiguous(planner, request.inputs[op::matmul_weight]);
    const Operand bias = contiguous(planner, request.inputs[op::matmul_bias]);
    const Operand result = request.allocate_result();
    const PlaneFilter filter(planes_of(conv.window, image.shape(), result.shape()), conv.groups, conv.activation);
    const Split split(filter.items(), filter.item_cost(), request.threads());
    const Scratch scratch(planner, DType::f32, filter.scratch_elements(), split.tasks());
    launch(planner, "filter", {image, weight, bias, request.inputs[op::matmul_residual]}, {result, scratch.operand},
           [=, lane_stride = scratch.stride](Arguments arguments) {
               split.run([&](Range range, int lane) {
                   filter.run(arguments, range, arguments.at<float>(matmul_scratch) + lane * lane_stride);
               });
           });
    return result;
}

}  // namespace muster::cpu
