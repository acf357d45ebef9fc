#include "ops/primitives/reductions.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.hpp"
#include "ops/scalar.hpp"

namespace muster::op {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Makes each row of the output along `axis` from the same row of the input.
void map_rows(const Array& input, int axis, Array& output, FunctionRef<std::vector<double>(std::vector<double>)> make) {
    Shape rows = output.shape();
    rows[axis] = 1;
    for_each_index(rows, [&](Shape index) {
        const std::vector<double> row = make(input.row(index, axis));
        for (; index[axis] < output.shape()[axis]; ++index[axis]) output.at(index) = row[index[axis]];
    });
}

}  // namespace

Type Reduce::infer(Types inputs) const {
    Type type = *inputs[0];
    require(accepts(combine, is_float(type.dtype), is_integer(type.dtype)) && (!mean || is_float(type.dtype)),
            "{} input is not supported", type.dtype);
    for (const int64_t axis : axes) type.shape[axis] = 1;
    return type;
}

void Reduce::reference(Arrays inputs, Array& output) const {
    const Array& input = *inputs[0];
    const double extreme = combine == Function::min ? infinity : -infinity;
    std::ranges::fill(output.values, combine == Function::add ? 0 : combine == Function::mul ? 1 : extreme);
    for_each_index(input.shape(), [&](const Shape& index) {
        output.at(index) = evaluate(combine, output.at(index), input.at(index), 0.0, 0.0);
    });
    if (!mean) return;
    const double count = static_cast<double>(input.values.size()) / static_cast<double>(output.values.size());
    for (double& sum : output.values) sum /= count;
}

Type TopK::infer(Types inputs) const {
    Type type{DType::i64, inputs[0]->shape};
    require(k >= 0 && k <= type.shape[axis], "cannot pick {} from an axis of size {}", k, type.shape[axis]);
    type.shape[axis] = k;
    return type;
}

void TopK::reference(Arrays inputs, Array& output) const {
    map_rows(*inputs[0], axis, output, [&](const std::vector<double>& row) {
        std::vector<size_t> order(row.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, [&](size_t a, size_t b) {
            return largest ? ranks_above(row[a], row[b]) : ranks_above(row[b], row[a]);
        });
        return std::vector<double>(order.begin(), order.end());
    });
}

Type CumSum::infer(Types inputs) const {
    require(inputs[0]->dtype != DType::boolean, "bool input is not supported");
    return *inputs[0];
}

void CumSum::reference(Arrays inputs, Array& output) const {
    map_rows(*inputs[0], axis, output, [](std::vector<double> row) {
        std::partial_sum(row.begin(), row.end(), row.begin());
        return row;
    });
}

std::vector<double> log_softmax_of(std::vector<double> row) {
    double largest = -infinity;
    for (const double value : row) largest = std::max(largest, value);
    double ties = 0;
    double rest = 0;
    for (const double value : row) (value - largest == 0 ? ties : rest) += std::exp(value - largest);
    for (double& value : row) value = value - largest - std::log1p(ties - 1 + rest);
    return row;
}

Type Softmax::infer(Types inputs) const {
    require_one_float_dtype(inputs);
    return *inputs[0];
}

void Softmax::reference(Arrays inputs, Array& output) const {
    map_rows(*inputs[0], axis, output, &log_softmax_of);
    if (log) return;
    for (double& value : output.values) value = std::exp(value);
}

Type LayerNorm::infer(Types inputs) const {
    require_one_float_dtype(inputs);
    const Shape& shape = inputs[0]->shape;
    require(shape.rank() >= 1, "input must have at least one axis");
    for (const Type* affine : inputs.subspan(1)) {
        if (affine == nullptr) continue;
        require(affine->shape == Shape{shape[-1]}, "weight and bias must have shape [{}], not {}", shape[-1],
                affine->shape);
    }
    return *inputs[0];
}

void LayerNorm::reference(Arrays inputs, Array& output) const {
    map_rows(*inputs[0], output.shape().rank() - 1, output, [&](std::vector<double> row) {
        const auto count = static_cast<double>(row.size());
        const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
        double variance = 0;
        for (const double value : row) variance += (value - mean) * (value - mean) / count;
        for (size_t i = 0; i < row.size(); ++i) {
            row[i] = (row[i] - mean) / std::sqrt(variance + epsilon);
            if (inputs[1] != nullptr) row[i] *= inputs[1]->values[i];
            if (inputs[2] != nullptr) row[i] += inputs[2]->values[i];
        }
        return row;
    });
}

}  // namespace muster::op
