#pragma once

// What the kernels for many queries and for few share.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"
#include "kernels/cpu/simd/rows.hpp"

namespace muster::cpu {

inline constexpr size_t attention_result = op::attention_inputs;
inline constexpr size_t attention_scratch = attention_result + 1;

/// The inputs and the result. Queries and masks have contiguous rows, one for each query.
using AttentionOperands = std::array<Operand, attention_result + 1>;

inline void launch_attention(Planner& planner, const AttentionOperands& operands, const Operand& scratch,
                             HostFunction function) {
    planner.launch(op::Attention::name, std::make_shared<HostKernel>(std::move(function)),
                   std::span(operands).first(attention_result), std::array{operands[attention_result], scratch});
}

/// Whether there are too few queries to pay for packing the keys and values.
bool suits_decoding(const op::Attention& attention, const AttentionOperands& operands);
void plan_decoding(Planner& planner, const op::Attention& attention, const AttentionOperands& operands);

struct Matrices {
    Matrices() = default;
    Matrices(const Layout& layout, const Shape& batch)
        : starts(batch_layout(layout, batch)), steps{layout.strides[-2], layout.strides[-1]} {}

    int64_t row(int64_t batch, int64_t index) const { return starts.offset_of(batch) + index * steps.row; }

    Layout starts;
    Steps steps{};
};

/// From products to weights, by a softmax that is corrected as more keys come in.
template <class T>
struct Scoring {
    /// Its rows of the operands, of which the last three may be null.
    struct Query {
        int64_t row;
        const T* features;
        T* result;
        const T* mask;
        const std::uint8_t* visible;
        const int64_t* length;
    };

    static constexpr RunningSoftmax<T> no_scores{-std::numeric_limits<T>::infinity(), 0};

    Scoring(const op::Attention& attention, const AttentionOperands& operands)
        : options(attention),
          queries(operands[op::attention_query].shape()[-2]),
          keys(operands[op::attention_key].shape()[-2]),
          features(operands[op::attention_key].shape()[-1]),
          value_features(operands[op::attention_value].shape()[-1]),
          prescale(static_cast<T>(attention.prescale())),
          scale(static_cast<T>(attention.scale / attention.prescale())) {
        for (size_t i = 0; i < operands.size(); ++i) {
            if (operands[i] && i != op::attention_seed)
                matrices[i] = {operands[i].layout, batch_shape(operands[attention_result].shape())};
        }
    }

    Query query_at(Arguments arguments, int64_t batch, int64_t row) const {
        const auto at = [&]<class Element>(size_t argument, Element) {
            auto* first = arguments.at<Element>(argument);
            return first != nullptr ? first + matrices[argument].row(batch, row) : nullptr;
        };
        return {row,
                at(op::attention_query, T{}),
                at(attention_result, T{}),
                at(op::attention_mask, T{}),
                at(op::attention_visible, std::uint8_t{}),
                at(op::attention_lengths, int64_t{})};
    }

    /// So many rows further in the same matrix.
    Query later(const Query& query, int64_t rows) const {
        const auto moved = [&](auto* row, size_t argument) {
            return row != nullptr ? row + rows * matrices[argument].steps.row : nullptr;
        };
        return {query.row + rows,
                moved(query.features, op::attention_query),
                moved(query.result, attention_result),
                moved(query.mask, op::attention_mask),
                moved(query.visible, op::attention_visible),
                moved(query.length, op::attention_lengths)};
    }

    int64_t keys_seen(const Query& query) const {
        const int64_t most = options.causal ? std::min(query.row + 1, keys) : keys;
        return query.length != nullptr ? std::clamp<int64_t>(*query.length, 0, most) : most;
    }

    /// By the queries that are so many rows further.
    int64_t most_seen(const Query& query, Range rows) const {
        int64_t most = 0;
        for (int64_t row = query.length != nullptr ? rows.begin : rows.end - 1; row < rows.end; ++row)
            most = std::max(most, keys_seen(later(query, row)));
        return most;
    }

    /// Turns the products with some keys into weights, and returns the factor by which earlier weights shrink.
    T weigh(const Query& query, T* scores, Range some, RunningSoftmax<T>& state) const {
        const int64_t count = std::clamp<int64_t>(keys_seen(query) - some.begin, 0, some.size());
        std::fill(scores + count, scores + some.size(), T{0});
        if (count == 0) return 1;
        if (query.visible != nullptr) kernels.keep(scores, query.visible + some.begin, count);
        const T* offsets = query.mask != nullptr ? query.mask + some.begin : nullptr;
        const T shrink = kernels.extend_softmax(scores, offsets, count, scale, state);
        if (options.undefined != op::Attention::Undefined::zero_weights || !std::isnan(state.sum)) return shrink;
        std::fill_n(scores, count, T{0});
        return 0;
    }

    /// Divides the weighted values by the sum of the weights.
    void finish(T* result, T sum) const {
        if (options.undefined == op::Attention::Undefined::zero_weights && keys > 0 && !(sum > 0)) return;
        if (sum != 0) return kernels.scale(result, value_features, 1 / sum);
        const bool is_nan = options.undefined == op::Attention::Undefined::nan && keys > 0;
        std::fill_n(result, value_features, is_nan ? std::numeric_limits<T>::quiet_NaN() : 0);
    }

    op::Attention options;
    int64_t queries;
    int64_t keys;
    int64_t features;
    int64_t value_features;
    T prescale;
    T scale;  ///< the rest
    RowKernels<T> kernels = row_kernels<T>();
    std::array<Matrices, attention_result + 1> matrices;
};

}  // namespace muster::cpu
