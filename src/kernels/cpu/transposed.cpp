// Transposed convolution. Each task adds up a stretch of one output row in the cache, and writes it once.
//
// As many neighbouring taps as the stride is long fall on pixels that lie side by side, and the next input's follow
// them. So such a bundle of taps is one matmul, whose result has no gaps.

#include <algorithm>

#include "base/key.hpp"
#include "kernels/cpu/conv.hpp"

namespace muster::cpu {
namespace {

class TransposedRows {
public:
    /// The geometry is that of the convolution which this one reverses: its input is the result.
    TransposedRows(const Geometry& geometry, int64_t depth, int64_t result_stride, const op::Formula& activation)
        : geometry_(geometry),
          across_(geometry.window[2]),
          gemm_(depth, across_.size * geometry.channels),
          depth_(depth),
          channels_(geometry.channels),
          result_stride_(result_stride),
          bundle_(across_.dilation == 1 ? std::min(across_.stride, across_.size) : 1),
          bundles_(ceil_div(across_.size, bundle_)),
          // Half of the first-level cache, unless that has too few inputs to pay for fetching the weights.
          stretches_(ceil_div(geometry.input[2], std::max(4096 / channels_, 8 * tile_rows * across_.stride))),
          epilogue_(epilogue_for<float>(activation)) {}

    int64_t count() const { return geometry_.batch * geometry_.input[0] * geometry_.input[1] * stretches_; }

    /// A bundle may reach beyond either end of a stretch.
    int64_t scratch_elements() const { return (ceil_div(geometry_.input[2], stretches_) + 2 * margin()) * channels_; }

    /// Into a matrix of [depth, taps by channels] for each bundle.
    Operand pack(Planner& planner, const Operand& given) const {
        const Operand weight = with_flat_taps(planner, given);
        const int64_t size = geometry_.taps() / across_.size * bundles_ * bundle_elements();
        const auto kernel = [=, *this, steps = weight.layout.strides](Arguments arguments) {
            auto* packed = arguments.at<float>(1);
            std::fill_n(packed, size, 0.F);
            const int64_t width = gemm_.panel_width();
            for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
                const int64_t x = tap % across_.size;
                float* matrix = packed + (tap / across_.size * bundles_ + x / bundle_) * bundle_elements();
                for (int64_t channel = 0; channel < channels_; ++channel) {
                    const int64_t column = x % bundle_ * channels_ + channel;
                    copy_(arguments.at<const float>(0) + channel * steps[0] + tap * steps[2], {steps[1], 0},
                          matrix + column / width * width * depth_ + column % width, {width, 0}, depth_, 1);
                }
            }
        };
        return planner.prepare("pack_transposed", weight, Layout::contiguous({size}),
                               Key() << gemm_.panel_width() << across_.size << bundle_,
                               [&] { return std::make_shared<HostKernel>(kernel); });
    }

    void run(Arguments arguments, int64_t index, float* memory) const {
        const int64_t row = index / stretches_;
        const Range xs = part_of(geometry_.input[2], stretches_, index % stretches_);
        const int64_t pixels = xs.size() + 2 * margin();
        if (const auto* bias = arguments.at<const float>(op::matmul_bias)) {
            copy_(bias, {0, 1}, memory, {channels_, 1}, pixels, channels_);
        } else {
            std::fill_n(memory, pixels * channels_, 0.F);
        }
        float* sums = memory + margin() * channels_;

        const auto& [deep, down, across] = geometry_.window;
        const int64_t plane = row / geometry_.input[1];
        for (int64_t i = 0; i < deep.size; ++i) {
            const auto z = deep.position_of(i, plane % geometry_.input[0], geometry_.output[0]);
            for (int64_t j = 0; z && j < down.size; ++j) {
                const auto y = down.position_of(j, row % geometry_.input[1], geometry_.output[1]);
                if (!y) continue;
                const int64_t source =
                    (plane / geometry_.input[0] * geometry_.output[0] + *z) * geometry_.output[1] + *y;
                add_row(
                    arguments.at<const float>(op::matmul_data) + source * geometry_.output[2] * depth_,
                    arguments.at<const float>(op::matmul_weight) + (i * down.size + j) * bundles_ * bundle_elements(),
                    xs, sums);
            }
        }

        const int64_t at = (row * geometry_.input[2] + xs.begin) * result_stride_;
        Epilogue<float> rest = with_operands(epilogue_, arguments).shifted(0, at);
        rest.bias = nullptr;
        if (rest.residual != nullptr || rest.clamps()) {
            rest.finish(sums, sums, xs.size() * channels_);
        } else {
            rest.activate(sums, xs.size() * channels_);
        }
        copy_(sums, {channels_, 1}, arguments.at<float>(matmul_result) + at, {result_stride_, 1}, xs.size(), channels_);
    }

private:
    int64_t margin() const { return bundle_ - 1; }
    int64_t bundle_elements() const { return gemm_.packed_elements(bundle_ * channels_); }

    /// Adds what a row of the input and a row of the taps give to the pixels `xs`.
    void add_row(const float* inputs, const float* weights, Range xs, float* sums) const {
        op::WindowAxis shifted = across_;
        shifted.pad_begin += xs.begin - margin();
        for (int64_t tap = 0; tap < across_.size; tap += bundle_, weights += bundle_elements()) {
            const Range reaching = shifted.positions_inside(tap, geometry_.output[2], xs.size() + margin());
            if (reaching.size() <= 0) continue;
            gemm_.multiply(
                GemmBlock<float>{.rows = reaching.size(),
                                 .columns = std::min(bundle_, across_.size - tap) * channels_,
                                 .depth = depth_,
                                 .a = inputs + reaching.begin * depth_,
                                 .a_stride = depth_,
                                 .b = weights,
                                 .panel_stride = depth_ * gemm_.panel_width(),
                                 .c = sums + (across_.coordinate(reaching.begin, tap) - xs.begin) * channels_,
                                 .c_stride = across_.stride * channels_,
                                 .accumulates = true});
        }
    }

    Geometry geometry_;
    op::WindowAxis across_;
    Gemm<float> gemm_;
    MatrixCopy copy_ = matrix_copy(sizeof(float));
    int64_t depth_;
    int64_t channels_;
    int64_t result_stride_;
    int64_t bundle_;  // taps
    int64_t bundles_;
    int64_t stretches_;  // of a row
    Epilogue<float> epilogue_;
};

}  // namespace

Operand plan(const Request& request, const op::TransposedConv& attributes) {
    Planner& planner = request.planner;
    const Operand image = channels_last(planner, request.inputs[op::matmul_data]);
    const Operand bias = contiguous(planner, request.inputs[op::matmul_bias]);
    const Operand residual = channels_last(planner, request.inputs[op::matmul_residual]);
    const Layout dense = Layout::channels_last(request.result.shape);
    const Operand result = residual ? planner.allocate(DType::f32, dense) : planner.allocate_image(DType::f32, dense);

    const Geometry geometry(attributes.window, result.shape(), image.shape());
    const TransposedRows rows(geometry, image.shape()[1], result.layout.strides[-1], attributes.activation);
    const Split split(rows.count(), rows.scratch_elements() * ceil_div(image.shape()[1], 8), request.threads());
    const Scratch scratch(planner, DType::f32, rows.scratch_elements(), split.tasks());
    launch(planner, op::TransposedConv::name,
           {image, rows.pack(planner, request.inputs[op::matmul_weight]), bias, residual}, {result, scratch.operand},
           [rows, split, stride = scratch.stride](Arguments arguments) {
               split.run([&](Range range, int lane) {
                   for (int64_t index = range.begin; index < range.end; ++index)
                       rows.run(arguments, index, arguments.at<float>(matmul_scratch) + lane * stride);
               });
           });
    return result;
}

}  // namespace muster::cpu
