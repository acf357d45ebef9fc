// Attention in tiles, with a softmax that is corrected as more keys come in. Only one tile of scores exists at a time.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/cancellation.hpp"
#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/rows.hpp"

namespace muster::cpu {
namespace {

using Undefined = op::Attention::Undefined;

enum Argument : std::uint8_t { query, key, value, mask, seed, visible, output, scratch };

constexpr int64_t most_keys = 256;
constexpr int64_t most_queries = 768;  // per task: enough to pay for packing the keys and values again

/// With `most_keys` scores each, these rows take 12 KiB of the first-level cache.
constexpr int64_t strip_queries = 2 * tile_rows;

/// A batch of matrices with contiguous rows.
struct Matrices {
    Matrices() = default;
    Matrices(const Layout& layout, const Shape& batch)
        : starts(batch_layout(layout, batch)), steps{layout.strides[-2], layout.strides[-1]} {}

    int64_t row(int64_t batch, int64_t index) const { return starts.offset_of(batch) + index * steps.row; }

    Layout starts;
    Steps steps{};
};

template <class T>
class TiledAttention {
public:
    TiledAttention(const op::Attention& options, const std::array<Operand, output + 1>& operands)
        : options_(options),
          queries_(operands[query].shape()[-2]),
          keys_(operands[key].shape()[-2]),
          features_(operands[key].shape()[-1]),
          value_features_(operands[value].shape()[-1]),
          key_blocks_(ceil_div(keys_, most_keys)),
          prescale_(static_cast<T>(options.prescale())),
          scale_(static_cast<T>(options.scale / options.prescale())),
          gemm_(features_) {
        for (const Argument argument : {query, key, value, mask, visible, output}) {
            if (operands[argument])
                matrices_[argument] = {operands[argument].layout, batch_shape(operands[output].shape())};
        }
    }

    int64_t scratch_elements() const {
        return most_keys * (features_ + round_up(value_features_, gemm_.panel_width()) + strip_queries);
    }

    void run(Arguments arguments, int64_t batch, Range rows, T* memory) const {
        T* packed_keys = memory;
        T* scores = packed_keys + most_keys * features_;
        T* packed_values = scores + most_keys * strip_queries;
        const auto at = [&](Argument argument, int64_t row) {
            return arguments.at<T>(argument) + matrices_[argument].row(batch, row);
        };
        const T* queries = at(query, rows.begin);
        const T* masks = arguments.at(mask) != nullptr ? at(mask, rows.begin) : nullptr;
        const auto* flags = arguments.at<const std::uint8_t>(visible);
        if (flags != nullptr) flags += matrices_[visible].row(batch, rows.begin);
        T* results = at(output, rows.begin);
        const int64_t result_stride = matrices_[output].steps.row;
        const int64_t width = gemm_.panel_width();

        std::array<RunningSoftmax<T>, most_queries> states;
        std::fill_n(states.begin(), rows.size(), RunningSoftmax<T>{-std::numeric_limits<T>::infinity(), 0});
        for (int64_t block = 0; block < key_blocks_; ++block) {
            const Range keys = part_of(keys_, key_blocks_, block, width);
            if (options_.causal && keys.begin >= rows.end) break;
            if (block % 8 == 7) check_cancelled();
            const Steps key_steps = matrices_[key].steps;
            gemm_.pack(at(key, keys.begin), {key_steps.column, key_steps.row}, features_, keys.size(), packed_keys);
            if (prescale_ != 1) row_kernels_.scale(packed_keys, gemm_.packed_elements(keys.size()), prescale_);
            gemm_.pack(at(value, keys.begin), matrices_[value].steps, keys.size(), value_features_, packed_values);

            for (int64_t first = 0; first < rows.size(); first += strip_queries) {
                const int64_t count = std::min(strip_queries, rows.size() - first);
                const int64_t columns = reach(keys, rows.begin + first + count - 1);
                if (columns == 0) continue;
                const int64_t query_stride = matrices_[query].steps.row;
                gemm_.multiply(GemmBlock<T>{count, columns, features_, queries + first * query_stride, query_stride,
                                            packed_keys, features_ * width, scores, most_keys});
                for (int64_t row = first; row < first + count; ++row) {
                    T* row_scores = scores + (row - first) * most_keys;
                    const int64_t seen = reach(keys, rows.begin + row);
                    std::fill(row_scores + seen, row_scores + columns, T{0});
                    if (seen == 0) continue;
                    const T* offsets =
                        masks != nullptr ? masks + row * matrices_[mask].steps.row + keys.begin : nullptr;
                    if (flags != nullptr)
                        row_kernels_.keep(row_scores, flags + row * matrices_[visible].steps.row + keys.begin, seen);
                    const T shrink = weigh(row_scores, offsets, seen, states[row]);
                    if (block > 0) row_kernels_.scale(results + row * result_stride, value_features_, shrink);
                    if (options_.dropout > 0) {
                        drop(row_scores, seen, *arguments.at<const int64_t>(seed),
                             (batch * queries_ + rows.begin + row) * keys_ + keys.begin);
                    }
                }
                gemm_.multiply(GemmBlock<T>{count, value_features_, columns, scores, most_keys, packed_values,
                                            keys.size() * width, results + first * result_stride, result_stride,
                                            block > 0});
            }
        }
        for (int64_t row = 0; row < rows.size(); ++row) finish(results + row * result_stride, states[row].sum);
    }

private:
    /// How many of these keys a query may see.
    int64_t reach(Range keys, int64_t row) const {
        return options_.causal ? std::clamp<int64_t>(row + 1 - keys.begin, 0, keys.size()) : keys.size();
    }

    /// Turns scores into weights, and returns the factor by which earlier weights shrink.
    T weigh(T* scores, const T* offsets, int64_t count, RunningSoftmax<T>& state) const {
        const T shrink = row_kernels_.extend_softmax(scores, offsets, count, scale_, state);
        if (options_.undefined != Undefined::zero_weights || !std::isnan(state.sum)) return shrink;
        std::fill_n(scores, count, T{0});
        return 0;
    }

    void drop(T* weights, int64_t count, int64_t random_seed, int64_t position) const {
        for (int64_t i = 0; i < count; ++i) {
            weights[i] =
                options_.keeps(random_seed, position + i) ? weights[i] / static_cast<T>(1 - options_.dropout) : 0;
        }
    }

    void finish(T* result, T sum) const {
        if (options_.undefined == Undefined::zero_weights && keys_ > 0 && !(sum > 0)) return;
        if (sum != 0) return row_kernels_.scale(result, value_features_, 1 / sum);
        const bool is_nan = options_.undefined == Undefined::nan && keys_ > 0;
        std::fill_n(result, value_features_, is_nan ? std::numeric_limits<T>::quiet_NaN() : 0);
    }

    op::Attention options_;
    int64_t queries_;
    int64_t keys_;
    int64_t features_;
    int64_t value_features_;
    int64_t key_blocks_;
    T prescale_;
    T scale_;  // the rest
    Gemm<T> gemm_;
    RowKernels<T> row_kernels_ = row_kernels<T>();
    std::array<Matrices, output + 1> matrices_;
};

/// The mask with a contiguous row for each query, without copying it along the axes where it is broadcast.
Operand mask_rows(Planner& planner, Operand given, int64_t queries, int64_t keys) {
    if (!given) return given;
    Layout& layout = given.layout;
    Shape shape = broadcast_shapes(layout.shape, {1, keys});
    layout = layout.broadcast_to(shape);
    for (int axis = 0; axis + 1 < shape.rank(); ++axis) {
        if (layout.strides[axis] == 0) layout.shape[axis] = 1;
    }
    given = with_contiguous_rows(planner, given);
    shape[-2] = queries;
    return given.viewed_as(given.layout.broadcast_to(shape));
}

/// The query's order of axes, so that heads that were interleaved come out so, and joining them again is a view.
Shape result_order(const Layout& queries, const Shape& result) {
    const bool suits = batch_shape(queries.shape) == batch_shape(result) && queries.order()[-1] == result.rank() - 1;
    return suits ? queries.order() : identity_axes(result.rank());
}

}  // namespace

Operand plan(const Request& request, const op::Attention& attention) {
    Planner& planner = request.planner;
    const Operands inputs = request.inputs;
    const int64_t queries = request.result.shape[-2];
    const int64_t keys = inputs[key].shape()[-2];
    const Operand result = request.allocate_result(result_order(inputs[query].layout, request.result.shape));
    const std::array operands{with_contiguous_rows(planner, inputs[query]),
                              inputs[key],
                              inputs[value],
                              mask_rows(planner, inputs[mask], queries, keys),
                              inputs[seed],
                              mask_rows(planner, inputs[visible], queries, keys),
                              result};

    const int64_t depth = inputs[key].shape()[-1] + inputs[value].shape()[-1];
    const int64_t whole = std::max<int64_t>(keys, 1);  // as one panel, so that only the queries are cut
    const GemmTasks tasks({batch_shape(result.shape()).numel(), queries, whole, depth, whole, most_queries},
                          request.threads());
    visit_float(result.dtype, [&]<class T>(T) {
        const TiledAttention<T> tiled(attention, operands);
        const Scratch memory(planner, result.dtype, tiled.scratch_elements(), tasks.count());
        launch(planner, op::Attention::name,
               {operands[query], operands[key], operands[value], operands[mask], operands[seed], operands[visible]},
               {result, memory.operand}, [tiled, tasks, stride = memory.stride](Arguments arguments) {
                   tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task&, int lane) {
                       tiled.run(arguments, task.batch, task.rows, arguments.at<T>(scratch) + lane * stride);
                   });
               });
    });
    return result;
}

}  // namespace muster::cpu
