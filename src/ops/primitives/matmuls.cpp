#include "ops/primitives/matmuls.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/primitives/map.hpp"
#include "ops/primitives/reductions.hpp"

namespace muster::op {
namespace {

Shape batch_of(const Type* matrix) {
    require(matrix->shape.rank() >= 2, "inputs must have at least 2 axes, not shape {}", matrix->shape);
    return matrix->shape.sub(0, matrix->shape.rank() - 2);
}

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
    batch.push_back(rows);
    batch.push_back(columns);
    return batch;
}

/// An element of the matrix that `index` is in.
double element(const Array& matrices, Shape index, int64_t row, int64_t column) {
    index[-2] = row;
    index[-1] = column;
    return matrices.at(index);
}

}  // namespace

void check_epilogue(Types inputs, const Shape& output, int channel_axis) {
    if (const Type* bias = inputs[matmul_bias]) {
        require(bias->shape == Shape{output[channel_axis]}, "bias must have shape [{}], not {}", output[channel_axis],
                bias->shape);
    }
    if (const Type* residual = inputs[matmul_residual]) {
        require(residual->shape == output, "cannot add {} to a result of shape {}", residual->shape, output);
    }
}

void apply_epilogue(Arrays inputs, const Formula& activation, int channel_axis, Array& output) {
    output.fill([&](const Shape& index) {
        double sum = output.at(index);
        if (const Array* bias = inputs[matmul_bias]) sum += bias->values[index[channel_axis]];
        if (const Array* residual = inputs[matmul_residual]) sum += residual->at(index);
        return evaluate(activation, sum);
    });
}

Type MatMul::infer(Types inputs) const {
    require_one_dtype(inputs);
    require(inputs[0]->dtype != DType::boolean, "bool input is not supported");
    const Shape batch = broadcast_shapes(batch_of(inputs[0]), batch_of(inputs[1]));
    const Shape& a = inputs[0]->shape;
    const Shape& b = inputs[1]->shape;
    require(a[-1] == b[-2], "cannot multiply {} by {}: {} columns meet {} rows", a, b, a[-1], b[-2]);
    const Type type{inputs[0]->dtype, with_matrix(batch, a[-2], b[-1])};
    check_epilogue(inputs, type.shape, -1);
    return type;
}

void MatMul::reference(Arrays inputs, Array& output) const {
    output.fill([&](const Shape& index) {
        Shape in_a = index;
        Shape in_b = index;
        double sum = 0;
        for (int64_t k = 0; k < inputs[0]->shape()[-1]; ++k) {
            in_a[-1] = in_b[-2] = k;
            sum += inputs[0]->at(in_a) * inputs[1]->at(in_b);
        }
        return sum;
    });
    apply_epilogue(inputs, activation, -1, output);
}

Type Attention::infer(Types inputs) const {
    require_one_float_dtype(inputs.first(attention_seed));
    const Shape batch =
        broadcast_shapes(broadcast_shapes(batch_of(inputs[0]), batch_of(inputs[1])), batch_of(inputs[2]));
    const Shape& query = inputs[0]->shape;
    const Shape& key = inputs[1]->shape;
    const Shape& value = inputs[2]->shape;
    require(query[-1] == key[-1], "query has {} features, key has {}", query[-1], key[-1]);
    require(key[-2] == value[-2], "there are {} keys but {} values", key[-2], value[-2]);
    require(dropout >= 0 && dropout <= 1, "dropout must be from 0 to 1, not {}", dropout);
    const Type* seed = inputs[attention_seed];
    const Type* visible = inputs[attention_visible];
    require(dropout == 0 || (seed != nullptr && *seed == Type{DType::i64, {}}), "dropout needs an int64 seed");
    require(visible == nullptr || visible->dtype == DType::boolean, "what is visible must be given as bool");
    if (const Type* lengths = inputs[attention_lengths]) {
        require(lengths->dtype == DType::i64 && broadcasts_to(lengths->shape, with_matrix(batch, query[-2], 1)),
                "lengths must be int64, one for each query, not {}{}", lengths->dtype, lengths->shape);
    }
    const Shape scores = with_matrix(batch, query[-2], key[-2]);
    for (const Type* mask : {inputs[attention_mask], visible}) {
        if (mask == nullptr) continue;
        require(broadcasts_to(mask->shape, scores), "mask of shape {} does not broadcast to {}", mask->shape, scores);
    }
    return {inputs[0]->dtype, with_matrix(batch, query[-2], value[-1])};
}

double Attention::prescale() const {
    return std::abs(scale) < 1 ? std::ldexp(1.0, std::max(std::ilogb(scale), -32)) : 1;
}

void Attention::reference(Arrays inputs, Array& output) const {
    constexpr double masked = -std::numeric_limits<double>::infinity();
    const int64_t keys = inputs[1]->shape()[-2];
    Shape rows = output.shape();
    rows[-1] = 1;
    int64_t position = 0;
    for_each_index(rows, [&](Shape index) {
        const int64_t row = index[-2];
        const auto at = [&](AttentionInput input, int64_t key) { return element(*inputs[input], index, row, key); };
        const double length = inputs[attention_lengths] != nullptr ? at(attention_lengths, 0) : INFINITY;
        std::vector<double> scores(keys);
        for (int64_t key = 0; key < keys; ++key) {
            for (int64_t e = 0; e < inputs[0]->shape()[-1]; ++e) {
                scores[key] += scale * element(*inputs[0], index, row, e) * element(*inputs[1], index, key, e);
            }
            if (inputs[attention_visible] != nullptr && at(attention_visible, key) == 0) scores[key] = 0;
            if (inputs[attention_mask] != nullptr) scores[key] += at(attention_mask, key);
            if ((causal && key > row) || static_cast<double>(key) >= length) scores[key] = masked;
        }
        const bool is_zero = undefined == Undefined::zero_if_masked && std::ranges::count(scores, masked) == keys;
        scores = log_softmax_of(scores);
        for (int64_t key = 0; key < keys; ++key, ++position) {
            if (undefined == Undefined::zero_weights && std::isnan(scores[key])) scores[key] = masked;
            if (is_zero || (static_cast<double>(key) >= length && !std::isnan(scores[key]))) continue;
            if (dropout > 0 && !keeps(static_cast<int64_t>(inputs[attention_seed]->values[0]), position)) continue;
            for (index[-1] = 0; index[-1] < output.shape()[-1]; ++index[-1]) {
                output.at(index) += std::exp(scores[key]) / (1 - dropout) * element(*inputs[2], index, key, index[-1]);
            }
        }
    });
}

Places MatMul::for_one_row(const RowSplit& split) {
    std::vector<Place> places = split.all_broadcast();
    if (split.is_last_axis()) places[matmul_data] = {};
    if (split.place.axis == split.result.rank() - 2) places[matmul_weight] = {};
    return places;
}

double MatMul::flops(Types inputs, const Shape& output) {
    return 2 * element_count(output) * static_cast<double>(inputs[matmul_data]->shape[-1]);
}

Places Attention::for_one_row(const RowSplit& split) const {
    if (dropout != 0 || split.is_last_axis()) return std::nullopt;
    std::vector<Place> places = split.all_broadcast();
    if (split.place.axis < split.result.rank() - 2) return places;
    places[1] = places[2] = {};  // the rows are queries, and all of them see the same keys and values
    return causal ? Places() : places;
}

double Attention::flops(Types inputs, const Shape& output) {
    const double scores =
        element_count(output) / static_cast<double>(output[-1]) * static_cast<double>(inputs[1]->shape[-2]);
    return 2 * scores * static_cast<double>(inputs[0]->shape[-1] + output[-1]);
}

}  // namespace muster::op
