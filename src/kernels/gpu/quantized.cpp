// The primitives whose weights stay integers on the card.

#include <algorithm>

#include "base/error.hpp"
#include "kernels/gpu/conv.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/coded_rows.cl"

Operand row_major(Planner& planner, const Operand& operand) {
    return in_order(planner, operand, identity_axes(operand.layout.rank()));
}

/// The rows of a contiguous tensor as the pixels of one image.
Operand as_image(const Operand& rows, int64_t count) {
    const int64_t channels = rows.shape()[-1];
    return rows.viewed_as({{1, channels, count}, {0, 1, channels}, rows.layout.offset});
}

/// With its operands as matrices, of all the rows by the columns.
Epilogue for_rows(Planner& planner, Epilogue epilogue, const Shape& matrix) {
    for (Operand* operand : {&epilogue.bias, &epilogue.residual}) {
        if (!operand->layout.reshaped(matrix)) *operand = row_major(planner, *operand);
        operand->layout = operand->layout.reshaped(matrix).value();
    }
    return epilogue;
}

void multiply_codes(Planner& planner, const char* name, const Operand& data, const CodedWeights& weights,
                    const Epilogue& epilogue, const Operand& result) {
    const int64_t rows = result.shape().numel() / result.shape()[-1];
    convolve_codes(planner, name, {op::Window(1)}, as_image(row_major(planner, data), rows), weights, epilogue,
                   as_image(result, rows));
}

/// Each row reads all the weights, though after the first from the cache. False where tiles do better, or must do.
bool multiply_few_rows(Planner& planner, const Operand& data, const CodedWeights& weights, const Epilogue& epilogue,
                       const Operand& result) {
    constexpr int64_t most_rows = 4;
    constexpr int items = 64;  // a word each for a depth of 512
    const int64_t columns = result.shape()[-1];
    const int64_t rows = result.shape().numel() / columns;
    const int64_t depth = data.shape()[-1];
    if (rows > most_rows || depth == 0 || !planner.is_aligned(weights.codes)) return false;
    if (planner.device().limits.group_size < items) return false;

    Source source("coded_rows");
    source.define("GROUP", items)
        .define("BITS", weights.bits)
        .share(items * coded_rows_columns)
        .compute_for({DType::f32});
    include_epilogue(planner, source, DType::f32, {epilogue.activation});
    const Compiled compiled(planner, source, reach_of({data, weights.codes, epilogue.residual, result}));
    if (compiled.group_size(items) != items) return false;
    const CodedRowsParameters parameters{.block = divisor_of(weights.block),
                                         .blocks = ceil_div(depth, weights.block),
                                         .column_words = weights.codes.shape().numel() / columns / 4,
                                         .columns = columns,
                                         .depth = depth,
                                         .bias_step = step_along(epilogue.bias.layout, 1),
                                         .residual_row_step = step_along(epilogue.residual.layout, 0),
                                         .residual_column_step = step_along(epilogue.residual.layout, 1),
                                         .activation = epilogue.parameters(DType::f32)};
    launch(planner, op::BlockMatMul::name,
           compiled.on_groups(rows * ceil_div(columns, coded_rows_columns), parameters, items),
           {row_major(planner, data), weights.codes, epilogue.bias, epilogue.residual, weights.scales, weights.zeros},
           {result});
    return true;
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

Operand plan_blocks(const Request& request, const op::BlockMatMul& options) {
    Planner& planner = request.planner;
    const Shape order = identity_axes(request.result.shape.rank());
    const Operand result = request.allocate_result(order);
    const CodedWeights weights{row_major(planner, request.inputs[op::matmul_weight]),
                               row_major(planner, request.inputs[op::block_scales]),
                               row_major(planner, request.inputs[op::block_zeros]), options.bits, options.block};
    const Operand& data = request.inputs[op::matmul_data];
    const int64_t columns = result.shape()[-1];
    const Epilogue epilogue = for_rows(planner, {planner, request.inputs, options.activation, result.layout, -1},
                                       {result.shape().numel() / columns, columns});
    if (!multiply_few_rows(planner, data, weights, epilogue, result))
        multiply_codes(planner, op::BlockMatMul::name, data, weights, epilogue, result);
    return result;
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
    return with_activation(request, options.activation,
                           [&](const Request& sums) { return plan_blocks(sums, options); });
}

}  // namespace muster::gpu
