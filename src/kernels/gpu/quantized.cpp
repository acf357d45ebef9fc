// The primitives whose weights stay integers on the card.

#include <algorithm>

#include "base/error.hpp"
#include "kernels/gpu/conv.hpp"

namespace muster::gpu {
namespace {

Operand row_major(Planner& planner, const Operand& operand) {
    return in_order(planner, operand, identity_axes(operand.layout.rank()));
}

/// The rows of a contiguous tensor as the pixels of one image.
Operand as_image(const Operand& rows, int64_t count) {
    const int64_t channels = rows.shape()[-1];
    return rows.viewed_as({{1, channels, count}, {0, 1, channels}, rows.layout.offset});
}

void multiply_codes(Planner& planner, const char* name, const Operand& data, const CodedWeights& weights,
                    Epilogue epilogue, const Operand& result) {
    const int64_t rows = result.shape().numel() / result.shape()[-1];
    for (Operand* operand : {&epilogue.bias, &epilogue.residual}) {
        if (!*operand) continue;
        if (!operand->layout.reshaped({rows, result.shape()[-1]})) *operand = row_major(planner, *operand);
        operand->layout = operand->layout.reshaped({rows, result.shape()[-1]}).value();
    }
    convolve_codes(planner, name, {op::Window(1)}, as_image(row_major(planner, data), rows), weights, epilogue,
                   as_image(result, rows));
}

/// x - zero in `dtype`, where the zero broadcasts from the first axis on.
Operand centred(Planner& planner, const Operand& x, Operand zero, DType dtype) {
    if (!zero || x.shape().numel() == 0) return mapped(planner, x, {}, dtype);
    while (zero.layout.rank() < x.layout.rank()) {
        zero.layout.shape.push_back(1);
        zero.layout.strides.push_back(0);
    }
    const op::Map difference{{{{}, dtype, {0}}, {{}, dtype, {1}}, {{op::Function::sub}, dtype, {2, 3}}}};
    return plan(Request{{}, planner, std::array{x, zero}, {dtype, x.shape()}}, difference);
}

}  // namespace

Operand plan(const Request& request, const op::QuantizedLayer& layer) {
    Planner& planner = request.planner;
    const Operands inputs = request.inputs;
    if (layer.dtype != DType::i32 || inputs[op::matmul_bias])
        fail(ErrorCode::internal, "only the CPU has a quantised epilogue");
    const Operand& weight = inputs[op::matmul_weight];
    const Shape& shape = request.result.shape;
    const op::Conv conv{layer.window, layer.groups};
    const int64_t depth = weight.shape().numel() / weight.shape()[0];

    // Floats count so few products exactly, and such a layer has few weights to convert.
    if (has_narrow_groups(layer.groups, weight.shape()) && depth <= (1 << 24) / (255 * 255)) {
        const std::array<Operand, 4> reals{
            centred(planner, inputs[op::matmul_data], inputs[op::quantized_data_zero], DType::f32),
            centred(planner, weight, inputs[op::quantized_weight_zero], DType::f32)};
        return mapped(planner, plan(Request{{}, planner, reals, {DType::f32, shape}}, conv), {}, DType::i32);
    }

    const Shape order = layer.window.empty() ? identity_axes(shape.rank()) : channels_last_axes(shape.rank());
    const Operand data = centred(planner, inputs[op::matmul_data], inputs[op::quantized_data_zero], DType::i32);
    const CodedWeights weights{in_order(planner, weight, channels_last_axes(weight.layout.rank())),
                               {},
                               row_major(planner, inputs[op::quantized_weight_zero]),
                               8,
                               std::max<int64_t>(depth, 1)};
    const Operand result = request.allocate_result(order);
    layer.window.empty() ? multiply_codes(planner, "quantized_matmul", data, weights, {}, result)
                         : convolve_codes(planner, "quantized_conv", conv, data, weights, {}, result);
    return result;
}

Operand plan(const Request& request, const op::BlockMatMul& options) {
    Planner& planner = request.planner;
    const Shape order = identity_axes(request.result.shape.rank());
    const Operand result = request.allocate_result(order);
    const CodedWeights weights{row_major(planner, request.inputs[op::matmul_weight]),
                               row_major(planner, request.inputs[op::block_scales]),
                               row_major(planner, request.inputs[op::block_zeros]), options.bits, options.block};
    multiply_codes(planner, op::BlockMatMul::name, request.inputs[op::matmul_data], weights,
                   {planner, request.inputs, options.activation, result.layout, -1}, result);
    return after_epilogue(planner, result, options.activation);
}

}  // namespace muster::gpu
