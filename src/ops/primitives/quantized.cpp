#include "ops/primitives/quantized.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "ops/primitive.hpp"

namespace muster::op {
namespace {

void require_type_if_given(const Type* given, const char* what, const Type& wanted) {
    if (given == nullptr) return;
    require(*given == wanted, "{} must be {}{}, not {}{}", what, wanted.dtype, wanted.shape, given->dtype,
            given->shape);
}

Shape with_last(Shape shape, int64_t size) {
    require(shape.rank() > 0, "input must have at least one axis");
    shape[-1] = size;
    return shape;
}

/// data [..., K] times the transpose of weight [N, K].
void multiply_by_transposed(const Array& data, const Array& weight, Array& output) {
    output.fill([&](Shape index) {
        const int64_t column = index[-1];
        double sum = 0;
        for (index[-1] = 0; index[-1] < data.shape()[-1]; ++index[-1])
            sum += data.at(index) * weight.at({column, index[-1]});
        return sum;
    });
}

}  // namespace

double Quantization::round(double real) const { return std::clamp(std::nearbyint(real / step) + zero, low, high); }

Type QuantizedLayer::infer(Types inputs) const {
    const Type& data = *inputs[matmul_data];
    const Type& weight = *inputs[matmul_weight];
    for (const DType given : {data.dtype, weight.dtype})
        require(is_byte(given), "input must be int8 or uint8, not {}", given);
    Type type{dtype};
    if (window.empty()) {
        require(weight.shape.rank() == 2, "the weight must be a matrix, not of shape {}", weight.shape);
        type.shape = with_last(data.shape, weight.shape[0]);
        require(data.shape[-1] == weight.shape[1], "cannot multiply {} by {}: {} columns meet {} rows", data.shape,
                Shape{weight.shape[1], weight.shape[0]}, data.shape[-1], weight.shape[1]);
    } else {
        const Type image{DType::f32, data.shape};
        const Type taps{DType::f32, weight.shape};
        type.shape = Conv{window, groups}.infer(std::array<const Type*, 4>{&image, &taps}).shape;
    }
    const Shape channels{weight.shape[0]};
    require_type_if_given(inputs[matmul_bias], "the bias", {DType::i32, channels});
    require_type_if_given(inputs[matmul_residual], "the residual", type);
    require_type_if_given(inputs[quantized_data_zero], "the zero point", {data.dtype, {}});
    require_type_if_given(inputs[quantized_weight_zero], "the weight's zero points", {weight.dtype, channels});
    require_type_if_given(inputs[quantized_scale], "the scales", {DType::f32, channels});
    require_type_if_given(inputs[quantized_offset], "the offsets", {DType::f32, channels});
    return type;
}

void QuantizedLayer::reference(Arrays inputs, Array& output) const {
    const auto value_of = [&](size_t input, int64_t index, double otherwise) {
        return inputs[input] != nullptr ? inputs[input]->values[index] : otherwise;
    };
    Array data = *inputs[matmul_data];
    Array weight = *inputs[matmul_weight];
    for (double& value : data.values) value -= value_of(quantized_data_zero, 0, 0);
    weight.fill([&](const Shape& index) { return weight.at(index) - value_of(quantized_weight_zero, index[0], 0); });
    if (window.empty()) {
        multiply_by_transposed(data, weight, output);
    } else {
        Conv{window, groups}.reference(std::array<const Array*, 4>{&data, &weight}, output);
    }
    output.fill([&](const Shape& index) -> double {
        const int64_t channel = index[channel_axis(index.rank())];
        const auto sum =
            static_cast<std::int32_t>(static_cast<int64_t>(output.at(index) + value_of(matmul_bias, channel, 0)));
        if (dtype == DType::i32) return sum;
        const double real = sum * value_of(quantized_scale, channel, 1) + value_of(quantized_offset, channel, 0);
        const Array* residual = inputs[matmul_residual];
        if (dtype == DType::f32) return evaluate(activation, real + (residual != nullptr ? residual->at(index) : 0));
        if (residual == nullptr) return rounding.round(real);
        return sum_rounding.round((rounding.round(real) - own_term.zero) * own_term.step +
                                  (residual->at(index) - residual_term.zero) * residual_term.step);
    });
}

Places QuantizedLayer::for_one_row(const RowSplit& split) const {
    return window.empty() ? BlockMatMul::for_one_row(split) : Conv::for_one_row(split);
}

double QuantizedLayer::flops(Types inputs, const Shape& output) const {
    return window.empty() ? MatMul::flops(inputs, output) : Conv::flops(inputs, output);
}

Type BlockMatMul::infer(Types inputs) const {
    const Type& data = *inputs[matmul_data];
    require(data.dtype == DType::f32, "input must be float32, not {}", data.dtype);
    const int64_t columns = inputs[block_scales]->shape[0];
    const Type type{DType::f32, with_last(data.shape, columns)};
    const int64_t blocks = ceil_div(data.shape[-1], block);
    require_type_if_given(inputs[matmul_weight], "the codes", {DType::u8, {columns, blocks * block * bits / 8}});
    require_type_if_given(inputs[block_scales], "the scales", {DType::f32, {columns, blocks}});
    require_type_if_given(inputs[block_zeros], "the zero points", {DType::u8, {columns, blocks}});
    check_epilogue(inputs, type.shape, -1);
    return type;
}

void BlockMatMul::reference(Arrays inputs, Array& output) const {
    Array weight({DType::f32, {output.shape()[-1], inputs[matmul_data]->shape()[-1]}});
    weight.fill([&](const Shape& index) {
        const auto byte = static_cast<int>(inputs[matmul_weight]->at({index[0], index[1] * bits / 8}));
        const int code = byte >> index[1] * bits % 8 & ((1 << bits) - 1);
        const Shape its_block{index[0], index[1] / block};
        const double zero = inputs[block_zeros] != nullptr ? inputs[block_zeros]->at(its_block) : 1 << (bits - 1);
        return (code - zero) * inputs[block_scales]->at(its_block);
    });
    multiply_by_transposed(*inputs[matmul_data], weight, output);
    apply_epilogue(inputs, activation, -1, output);
}

Places BlockMatMul::for_one_row(const RowSplit& split) {
    return split.is_last_axis() ? Places() : split.only({matmul_data, matmul_residual});
}

}  // namespace muster::op
