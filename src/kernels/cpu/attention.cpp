// Attention in tiles, with a softmax that is corrected as more keys come in. Only one tile of scores exists at a time.

#include "kernels/cpu/attention.hpp"

#include "base/cancellation.hpp"
#include "kernels/cpu/gemm.hpp"

namespace muster::cpu {
namespace {

constexpr int64_t most_keys = 256;
constexpr int64_t most_queries = 768;  // per task: enough to pay for packing the keys and values again

/// With `most_keys` scores each, these rows take 12 KiB of the first-level cache.
constexpr int64_t strip_queries = 2 * tile_rows;

template <class T>
class TiledAttention : Scoring<T> {
public:
    TiledAttention(const op::Attention& attention, const AttentionOperands& operands)
        : Scoring<T>(attention, operands), gemm_(this->features) {}

    int64_t scratch_elements() const {
        return most_keys * (features + round_up(value_features, gemm_.panel_width()) + strip_queries);
    }

    void run(Arguments arguments, int64_t batch, Range rows, T* memory) const {
        T* packed_keys = memory;
        T* scores = packed_keys + most_keys * features;
        T* packed_values = scores + most_keys * strip_queries;
        const auto at = [&](size_t argument, int64_t row) {
            return arguments.at<T>(argument) + matrices[argument].row(batch, row);
        };
        const Query first_query = this->query_at(arguments, batch, rows.begin);
        const int64_t result_stride = matrices[attention_result].steps.row;
        const int64_t width = gemm_.panel_width();

        std::array<RunningSoftmax<T>, most_queries> states;
        std::fill_n(states.begin(), rows.size(), this->no_scores);
        const int64_t seen_keys = this->most_seen(first_query, {0, rows.size()});
        const int64_t key_blocks = ceil_div(seen_keys, most_keys);
        for (int64_t block = 0; block < key_blocks; ++block) {
            const Range some = part_of(seen_keys, key_blocks, block, width);
            if (block % 8 == 7) check_cancelled();
            const Steps key_steps = matrices[op::attention_key].steps;
            gemm_.pack(at(op::attention_key, some.begin), {key_steps.column, key_steps.row}, features, some.size(),
                       packed_keys);
            if (this->prescale != 1)
                this->kernels.scale(packed_keys, gemm_.packed_elements(some.size()), this->prescale);
            gemm_.pack(at(op::attention_value, some.begin), matrices[op::attention_value].steps, some.size(),
                       value_features, packed_values);

            for (int64_t first = 0; first < rows.size(); first += strip_queries) {
                const int64_t count = std::min(strip_queries, rows.size() - first);
                const int64_t columns =
                    std::min(this->most_seen(first_query, {first, first + count}), some.end) - some.begin;
                if (columns <= 0 && block > 0) continue;
                const Query strip = this->later(first_query, first);
                gemm_.multiply(GemmBlock<T>{count, columns, features, strip.features,
                                            matrices[op::attention_query].steps.row, packed_keys, features * width,
                                            scores, most_keys});
                for (int64_t row = 0; row < count; ++row) {
                    const Query query = this->later(strip, row);
                    T* weights = scores + row * most_keys;
                    const T shrink =
                        this->weigh(query, weights, {some.begin, some.begin + columns}, states[first + row]);
                    if (block > 0) this->kernels.scale(query.result, value_features, shrink);
                    if (this->options.dropout > 0) {
                        drop(weights, columns, *arguments.at<const int64_t>(op::attention_seed),
                             (batch * this->queries + query.row) * this->keys + some.begin);
                    }
                }
                gemm_.multiply(GemmBlock<T>{count, value_features, columns, scores, most_keys, packed_values,
                                            some.size() * width, strip.result, result_stride, block > 0});
            }
        }
        for (int64_t row = 0; row < rows.size(); ++row) {
            T* result = first_query.result + row * result_stride;
            if (key_blocks == 0) std::fill_n(result, value_features, T{0});
            this->finish(result, states[row].sum);
        }
    }

private:
    using Query = typename Scoring<T>::Query;
    using Scoring<T>::features;
    using Scoring<T>::matrices;
    using Scoring<T>::value_features;

    void drop(T* weights, int64_t count, int64_t seed, int64_t position) const {
        const op::Attention& attention = this->options;
        for (int64_t i = 0; i < count; ++i)
            weights[i] = attention.keeps(seed, position + i) ? weights[i] / static_cast<T>(1 - attention.dropout) : 0;
    }

    Gemm<T> gemm_;
};

template <class T>
void plan_tiled(Planner& planner, const op::Attention& attention, const AttentionOperands& operands) {
    const Shape& result = operands[attention_result].shape();
    const Shape& keys = operands[op::attention_key].shape();
    const int64_t whole = std::max<int64_t>(keys[-2], 1);  // as one panel, so that only the queries are cut
    const GemmTasks tasks({batch_shape(result).numel(), result[-2], whole, keys[-1] + result[-1], whole, most_queries},
                          planner.options().threads);
    const TiledAttention<T> tiled(attention, operands);
    const Scratch memory(planner, operands[attention_result].dtype, tiled.scratch_elements(), tasks.count());
    launch_attention(planner, operands, memory.operand, [tiled, tasks, stride = memory.stride](Arguments arguments) {
        tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task&, int lane) {
            tiled.run(arguments, task.batch, task.rows, arguments.at<T>(attention_scratch) + lane * stride);
        });
    });
}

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
    const int64_t queries = request.result.shape[-2];
    AttentionOperands operands;
    std::ranges::copy(request.inputs, operands.begin());
    Operand& query = operands[op::attention_query];
    operands[attention_result] = request.allocate_result(result_order(query.layout, request.result.shape));
    query = with_contiguous_rows(planner, query);
    for (const size_t mask : {op::attention_mask, op::attention_visible})
        operands[mask] = mask_rows(planner, operands[mask], queries, operands[op::attention_key].shape()[-2]);
    operands[op::attention_lengths] = mask_rows(planner, operands[op::attention_lengths], queries, 1);

    if (suits_decoding(attention, operands)) {
        plan_decoding(planner, attention, operands);
    } else {
        visit_float(request.result.dtype, [&]<class T>(T) { plan_tiled<T>(planner, attention, operands); });
    }
    return operands[attention_result];
}

}  // namespace muster::cpu
