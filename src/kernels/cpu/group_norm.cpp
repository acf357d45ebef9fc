// Group norm in the layout that the image has. One pass takes the moments of pieces that fit the cache, those are
// merged for each group, and a second pass writes the result.

#include <algorithm>
#include <cmath>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/rows.hpp"

namespace muster::cpu {
namespace {

class GroupNormalizer {
public:
    GroupNormalizer(const op::GroupNorm& norm, const Shape& shape, bool is_planar, int threads)
        : norm_(norm),
          is_planar_(is_planar),
          batch_(shape[0]),
          channels_(shape[1]),
          pixels_(shape.sub(2, shape.rank()).numel()),
          // More pixels would not fit the cache, or would round a column's sum too much.
          pieces_(ceil_div(pixels_, is_planar ? 4096 : std::clamp<int64_t>(16384 / channels_, 64, 256))),
          by_pieces_(batch_ * pieces_ * (is_planar ? channels_ : 1), pixels_ / pieces_ * (is_planar ? 1 : channels_),
                     threads),
          by_groups_(batch_ * norm.groups, 8 * pieces_ * channels_ / norm.groups, threads) {}

    /// For each image, two numbers a channel for each piece and then for the whole.
    Shape scratch_shape() const { return {batch_, pieces_ + 1, 2, channels_}; }

    void run(Arguments arguments) const {
        by_pieces_.run([&](Range range, int) {
            for (int64_t index = range.begin; index < range.end; ++index) measure(arguments, piece_at(index));
        });
        by_groups_.run([&](Range range, int) {
            for (int64_t index = range.begin; index < range.end; ++index)
                merge(arguments, index / norm_.groups, index % norm_.groups);
        });
        const Epilogue<float> epilogue = with_operands(epilogue_for<float>(norm_.activation), arguments);
        by_pieces_.run([&](Range range, int) {
            for (int64_t index = range.begin; index < range.end; ++index) write(arguments, epilogue, piece_at(index));
        });
    }

private:
    /// Some pixels of one plane, or of all channels.
    struct Piece {
        int64_t image;
        int64_t number;
        int64_t channel;
        int64_t offset;
        int64_t pixels;
    };

    Piece piece_at(int64_t index) const {
        const int64_t outer = index / pieces_;
        const Range pixels = part_of(pixels_, pieces_, index % pieces_);
        const int64_t first = outer * pixels_ + pixels.begin;
        if (is_planar_) return {outer / channels_, index % pieces_, outer % channels_, first, pixels.size()};
        return {outer, index % pieces_, 0, first * channels_, pixels.size()};
    }

    /// The second numbers follow the first: a piece's sums of squared deviations, or the whole's scales.
    float* means(Arguments arguments, int64_t image, int64_t piece) const {
        return arguments.at<float>(matmul_scratch) + (image * (pieces_ + 1) + piece) * 2 * channels_;
    }

    void measure(Arguments arguments, const Piece& piece) const {
        const float* x = arguments.at<const float>(op::matmul_data) + piece.offset;
        float* mean = means(arguments, piece.image, piece.number) + piece.channel;
        if (!is_planar_) return kernels_.column_moments(x, piece.pixels, channels_, mean, mean + channels_);
        const Moments<float> moments = kernels_.moments(x, piece.pixels);
        mean[0] = moments.mean;
        mean[channels_] = moments.squares;
    }

    void merge(Arguments arguments, int64_t image, int64_t group) const {
        const Range channels = part_of(channels_, norm_.groups, group);
        const auto average = [&](const auto& term) {
            double total = 0;
            for (int64_t piece = 0; piece < pieces_; ++piece) {
                const auto count = static_cast<double>(part_of(pixels_, pieces_, piece).size());
                const float* mean = means(arguments, image, piece);
                for (int64_t i = channels.begin; i < channels.end; ++i)
                    total += term(count, mean[i], mean[channels_ + i]);
            }
            return total / static_cast<double>(pixels_ * channels.size());
        };
        const double mean = average([](double count, double own, double) { return count * own; });
        const double variance = average(
            [&](double count, double own, double squares) { return squares + count * (own - mean) * (own - mean); });
        const double factor = 1 / std::sqrt(variance + norm_.epsilon);

        const auto* weight = arguments.at<const float>(op::matmul_weight);
        float* whole = means(arguments, image, pieces_);
        for (int64_t i = channels.begin; i < channels.end; ++i) {
            whole[i] = static_cast<float>(mean);
            whole[channels_ + i] = static_cast<float>(weight != nullptr ? factor * weight[i] : factor);
        }
    }

    void write(Arguments arguments, const Epilogue<float>& whole, const Piece& piece) const {
        const float* x = arguments.at<const float>(op::matmul_data) + piece.offset;
        float* result = arguments.at<float>(matmul_result) + piece.offset;
        const float* mean = means(arguments, piece.image, pieces_) + piece.channel;
        const Epilogue<float> epilogue = whole.shifted(piece.channel, piece.offset);
        if (is_planar_) {
            kernels_.standardize(x, piece.pixels, mean, mean + channels_, epilogue, result);
            return epilogue.activate(result, piece.pixels);
        }
        for (int64_t at = 0; at < piece.pixels * channels_; at += channels_)
            kernels_.standardize_each(x + at, channels_, mean, mean + channels_, epilogue.shifted(0, at), result + at);
        epilogue.activate(result, piece.pixels * channels_);
    }

    op::GroupNorm norm_;
    bool is_planar_;
    int64_t batch_;
    int64_t channels_;
    int64_t pixels_;
    int64_t pieces_;  // of each image's pixels
    Split by_pieces_;
    Split by_groups_;
    RowKernels<float> kernels_ = row_kernels<float>();
};

}  // namespace

Operand plan(const Request& request, const op::GroupNorm& norm) {
    constexpr int64_t shortest_run = 16;  // for vectors to pay
    Planner& planner = request.planner;
    const Operand& image = request.inputs[op::matmul_data];
    const Shape& shape = image.shape();
    const bool is_planar =
        shape[1] < shortest_run || (image.layout.is_contiguous() && shape.sub(2, shape.rank()).numel() >= shortest_run);
    const Shape order = is_planar ? identity_axes(shape.rank()) : channels_last_axes(shape.rank());
    const GroupNormalizer normalizer(norm, shape, is_planar, request.threads());
    const Operand result = request.allocate_result(order);
    launch(planner, op::GroupNorm::name,
           {in_order(planner, image, order), contiguous(planner, request.inputs[op::matmul_weight]),
            contiguous(planner, request.inputs[op::matmul_bias]),
            in_order(planner, request.inputs[op::matmul_residual], order)},
           {result, planner.allocate(DType::f32, Layout::contiguous(normalizer.scratch_shape()))},
           [normalizer](Arguments arguments) { normalizer.run(arguments); });
    return result;
}

}  // namespace muster::cpu
