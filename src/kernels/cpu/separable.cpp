// Separable convolution a few rows at a time, so that the wide images between its stages never leave the cache.

#include <algorithm>
#include <optional>

#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/simd/sliding.hpp"

namespace muster::cpu {
namespace {

/// Where a stage's weight, bias and residual are among the kernel's arguments.
struct Stage {
    size_t weight;
    Epilogue<float> epilogue;

    Epilogue<float> epilogue_with(Arguments arguments) const {
        Epilogue<float> result = epilogue;
        result.bias = arguments.at<const float>(weight + 1);
        result.residual = arguments.at<const float>(weight + 2);
        return result;
    }
};

struct Pointwise : Stage {
    Gemm<float> gemm;
    int64_t inputs;
    int64_t outputs;

    void run(Arguments arguments, const float* from, int64_t pixels, float* to, int64_t residual_offset) const {
        gemm.multiply(GemmOperands<float>{pixels, outputs, from, inputs, arguments.at<const float>(weight), to, outputs,
                                          epilogue_with(arguments).shifted(0, residual_offset)});
    }
};

class Strips {
public:
    Strips(const Geometry& geometry, const std::optional<Pointwise>& before, const Stage& depthwise,
           const std::optional<Pointwise>& after)
        : geometry_(geometry),
          before_(before),
          depthwise_(depthwise),
          after_(after),
          strip_rows_(std::min(ceil_div(least_pixels, geometry.output[2]), geometry.output[1])),
          ring_rows_(std::min((strip_rows_ - 1) * height().stride + height().span(), geometry.input[1])) {}

    int64_t scratch_elements() const { return ring_elements() + (after_ ? strip_rows_ * output_row() : 0); }

    /// Computes a range of the output's rows, counted through all images.
    void run(Arguments arguments, Range rows, float* result, float* scratch) const {
        std::vector<TapRow<float>> taps;
        for (int64_t row = rows.begin; row < rows.end;) {
            const Geometry::Row first = geometry_.row(row);
            const int64_t count = std::min(rows.end - row, geometry_.output[1] - first.y);
            const int64_t strips = ceil_div(count, strip_rows_);
            int64_t expanded = 0;
            for (int64_t strip = 0; strip < strips; ++strip) {
                const Range part = part_of(count, strips, strip);
                const Range ys{first.y + part.begin, first.y + part.end};
                if (before_) expanded = expand(arguments, first.image, ys, expanded, scratch);
                finish(arguments, first.image, ys, result, scratch, taps);
            }
            row += count;
        }
    }

private:
    /// Enough to pay for fetching the 1 x 1 weights again for each strip.
    static constexpr int64_t least_pixels = 96;

    const op::WindowAxis& height() const { return geometry_.window[1]; }
    int64_t input_row() const { return geometry_.input[2] * geometry_.channels; }
    int64_t output_row() const { return geometry_.output[2] * geometry_.channels; }
    int64_t ring_elements() const { return before_ ? round_up(ring_rows_ * input_row(), 16) : 0; }

    /// Adds to the ring the rows that `ys` need beyond the first `done`, and returns how many are then done.
    int64_t expand(Arguments arguments, int64_t image, Range ys, int64_t done, float* ring) const {
        const int64_t end = std::min(height().coordinate(ys.end - 1, height().size - 1) + 1, geometry_.input[1]);
        int64_t y = std::max(height().coordinate(ys.begin, 0), done);
        while (y < end) {
            const int64_t count = std::min(end - y, ring_rows_ - y % ring_rows_);
            const int64_t pixel = (image * geometry_.input[1] + y) * geometry_.input[2];
            before_->run(arguments, arguments.at<const float>(0) + pixel * before_->inputs, count * geometry_.input[2],
                         ring + y % ring_rows_ * input_row(), 0);
            y += count;
        }
        return y;
    }

    void finish(Arguments arguments, int64_t image, Range ys, float* result, float* scratch,
                std::vector<TapRow<float>>& taps) const {
        const int64_t pixel = (image * geometry_.output[1] + ys.begin) * geometry_.output[2];
        float* strip = after_ ? scratch + ring_elements() : result + pixel * geometry_.channels;
        for (int64_t y = ys.begin; y < ys.end; ++y) {
            taps.clear();
            const Range inside = height().taps_inside(y, geometry_.input[1]);
            for (int64_t tap = inside.begin; tap < inside.end; ++tap) {
                const int64_t row = height().coordinate(y, tap);
                taps.push_back({before_
                                    ? scratch + row % ring_rows_ * input_row()
                                    : arguments.at<const float>(0) + (image * geometry_.input[1] + row) * input_row(),
                                tap * geometry_.window[2].size});
            }
            kernels_.convolve({taps, geometry_.window[2], geometry_.input[2], geometry_.output[2], geometry_.channels,
                               strip + (y - ys.begin) * output_row()},
                              arguments.at<const float>(depthwise_.weight), depthwise_.epilogue_with(arguments));
        }
        if (!after_) return;
        const int64_t offset = pixel * after_->outputs;
        after_->run(arguments, strip, ys.size() * geometry_.output[2], result + offset, offset);
    }

    Geometry geometry_;
    std::optional<Pointwise> before_;
    Stage depthwise_;
    std::optional<Pointwise> after_;
    int64_t strip_rows_;
    int64_t ring_rows_;
    SlidingKernels<float> kernels_ = sliding_kernels<float>();
};

/// How many tasks to cut the rows into, or 0 where the stages are quicker one by one.
int64_t task_count(const Geometry& geometry, bool expands, int threads) {
    // A task needs rows enough to dwarf those at its edge, which its neighbour expands too, and pixels enough to pay
    // for fetching all the weights.
    const op::WindowAxis& height = geometry.window[1];
    const int64_t shared_rows = expands ? std::max<int64_t>(height.span() - height.stride, 0) : 0;
    const int64_t least_rows = std::max(ceil_div(6 * shared_rows, height.stride), ceil_div(48, geometry.output[2]));
    const int64_t per_thread =
        std::min(geometry.rows() / std::min(least_rows, geometry.output[1]) / threads, tasks_per_thread);
    return threads == 1 ? 1 : per_thread * threads;
}

Operand plan_one_by_one(const Request& request, const op::SeparableConv& chain) {
    Operand image = request.inputs[0];
    for (size_t i = 0; i < chain.stages.size(); ++i) {
        const std::array inputs = op::SeparableConv::inputs_of(i, image, request.inputs);
        op::Type result{image.dtype, op::window_positions(chain.stages[i].window, image.shape())};
        result.shape[1] = inputs[op::matmul_weight].shape()[0];
        image = plan(Request{{}, request.planner, inputs, result, i + 1 < chain.stages.size()}, chain.stages[i]);
    }
    return image;
}

}  // namespace

Operand plan(const Request& request, const op::SeparableConv& chain) {
    Planner& planner = request.planner;
    const size_t middle = chain.stages[0].groups > 1 ? 0 : 1;
    Shape wide = request.inputs[0].shape();
    wide[1] = chain.stages[middle].groups;
    const Geometry geometry(chain.stages[middle].window, wide, request.result.shape);
    const int64_t tasks = task_count(geometry, middle > 0, request.threads());
    if (tasks == 0) return plan_one_by_one(request, chain);

    std::vector<Operand> reads{channels_last(planner, request.inputs[0])};
    std::optional<Pointwise> before;
    std::optional<Pointwise> after;
    Stage depthwise{};
    for (size_t i = 0; i < chain.stages.size(); ++i) {
        const auto [image, weight, bias, residual] = op::SeparableConv::inputs_of(i, Operand{}, request.inputs);
        const Stage stage{reads.size(), epilogue_for<float>(chain.stages[i].activation)};
        if (i == middle) {
            depthwise = stage;
            reads.push_back(pack_depthwise_weights(planner, weight));
        } else {
            const Pointwise pointwise{stage, Gemm<float>(weight.shape()[1], weight.shape()[0]), weight.shape()[1],
                                      weight.shape()[0]};
            (i < middle ? before : after) = pointwise;
            reads.push_back(pack_conv_weights(planner, weight, 1, pointwise.gemm));
        }
        reads.insert(reads.end(), {contiguous(planner, bias), channels_last(planner, residual)});
    }

    const Strips strips(geometry, before, depthwise, after);
    const Operand result = request.allocate_result(channels_last_axes(4));
    const Scratch scratch(planner, DType::f32, strips.scratch_elements(), tasks);
    const auto kernel =
        std::make_shared<HostKernel>([strips, tasks, rows = geometry.rows(), threads = request.threads(),
                                      output = reads.size(), stride = scratch.stride](Arguments arguments) {
            parallel::compute_pool().for_each(tasks, threads, [&](int64_t task, int lane) {
                strips.run(arguments, part_of(rows, tasks, task), arguments.at<float>(output),
                           arguments.at<float>(output + 1) + lane * stride);
            });
        });
    planner.launch(op::SeparableConv::name, kernel, reads, std::array{result, scratch.operand});
    return result;
}

}  // namespace muster::cpu
