// The operators of com.microsoft that ONNX Runtime's quantisers write.

#include "onnx/operators/quantization.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace microsoft_quantization_topic {
namespace {

/// An input that its scale and zero point follow.
Value real_input(const Call& call, size_t first) {
    return dequantized(call[first], per_tensor(call[first + 1]), per_tensor(call[first + 2]));
}

/// To the scale at this input, and the zero point after it.
Value quantized_result(const Call& call, Value result, size_t scale, DType dtype) {
    return saturated(result / cast(per_tensor(call[scale]), DType::f32), per_tensor(call[scale + 1]), dtype);
}

Value with_channels_first(Value x) {
    require(x.rank() >= 3, "input must have at least 3 axes, not shape {}", x.shape());
    Shape order = identity_axes(x.rank() - 1);
    order.insert(1, x.rank() - 1);
    return permute(x, order);
}

/// Runs an operator of images, which may have their channels last here.
template <class Lower>
Value channels_first(const Call& call, Value x, const Lower& lower) {
    return call.flag("channels_last") ? with_channels_last(lower(with_channels_first(x))) : lower(x);
}

/// QLinearSigmoid is Sigmoid between a dequantisation and a quantisation, and so on.
Value of_one(const Call& call) {
    const Value result = channels_first(call, real_input(call, 0), [&](Value x) {
        return lower_as(call.operator_name.substr(std::string_view("QLinear").size()), call, {x})[0];
    });
    return quantized_result(call, result, 3, call[0].dtype());
}

/// Unlike AveragePool, it counts all that a window overhangs as padding.
Value average_pool(const Call& call) {
    if (!call.flag("count_include_pad")) return of_one(call);
    const Value means = channels_first(call, real_input(call, 0), [&](Value x) {
        const op::Window window = padded_pool_window({call.builder, {&x, 1}, call.attributes, call.opset, call.wanted});
        return pool(op::Pooling::average_with_padding, x, window);
    });
    return quantized_result(call, means, 3, call[0].dtype());
}

Value max_pool(const Call& call) {
    return with_channels_last(lower_as("MaxPool", call, {with_channels_first(call[0])})[0]);
}

Value softmax_of_quantized(const Call& call) {
    const int64_t axis = call.integer("axis", -1);
    const Value x = real_input(call, 0);
    const Value result = call.integer("opset") >= 13 ? softmax(x, axis) : softmax(flatten(x, axis), -1);
    return quantized_result(call, reshape(result, x.shape()), 3, call[0].dtype());
}

template <Function F>
Value of_two(const Call& call) {
    return quantized_result(call, binary(F, real_input(call, 0), real_input(call, 3)), 6, call[0].dtype());
}

Value choose(const Call& call) {
    return quantized_result(call, where(call[0], real_input(call, 1), real_input(call, 4)), 7, call[1].dtype());
}

Value concatenate(const Call& call) {
    Values parts;
    for (size_t first = 2; first < call.inputs.size(); first += 3) parts.push_back(real_input(call, first));
    return quantized_result(call, concat(parts, call.integer("axis")), 0, call[1].dtype());
}

Value convolution(const Call& call) {
    return channels_first(call, call[0], [&](Value x) {
        Values inputs(call.inputs.begin(), call.inputs.end());
        inputs[0] = x;
        return lower_as("QLinearConv", call, inputs)[0];
    });
}

Value sums_of_matmul(const Call& call, Value a, Value a_zero, Value b, Value b_zero) {
    return lower_as("MatMulInteger", call, {a, b, a_zero, b_zero})[0];
}

Value gemm(const Call& call) {
    Value sums = sums_of_matmul(call, call.flag("transA") ? transpose(call[0]) : call[0], call[2],
                                call.flag("transB") ? transpose(call[3]) : call[3], call[5]);
    if (call[6]) sums = sums + expand(call[6], sums.shape());
    const Value scale = per_tensor(call[1]) * call.real("alpha", 1) * per_tensor(call[4]);
    const Value result = dequantized(sums, call[7] ? scale / per_tensor(call[7]) : scale, {});
    return call[8] ? saturated(result, per_tensor(call[8]), call[8].dtype()) : result;
}

Value matmul_to_float(const Call& call) {
    const Value sums = sums_of_matmul(call, call[0], call[4], call[1], call[5]);
    const Value result = dequantized(sums, widened(per_tensor(call[2])) * widened(per_tensor(call[3])), {});
    return cast(call[6] ? result + widened(call[6]) : result, call[2].dtype());
}

Value dynamic_matmul(const Call& call) {
    const Values a = quantized_by_range(call[0]);
    return lower_as("com.microsoft", "MatMulIntegerToFloat", call,
                    {a[0], call[1], a[1], call[2], a[2], call[3], call[4]})[0];
}

/// accuracy_level names the least precision allowed for the activations, of which 4 is int8.
Value matmul_of_blocks(const Call& call) {
    const int64_t bits = call.integer("bits", 4);
    const int64_t block = call.integer("block_size");
    const int64_t depth = call.integer("K");
    const int64_t columns = call.integer("N");
    require(block >= 16 && block <= INT32_MAX && std::has_single_bit(static_cast<std::uint64_t>(block)),
            "block_size must be a power of two from 16 on, not {}", block);
    Shape{columns, depth}.numel();  // throws if one is negative or too large
    const int64_t blocks = ceil_div(depth, block);
    const auto with_shape = [](Value x, const char* what, const Shape& shape) {
        require(x.shape().numel() == shape.numel(), "{} must have shape {}, not {}", what, shape, x.shape());
        return reshape(x, shape);
    };
    const auto for_each_weight = [&](Value per_block) {
        if (!call[4]) return unsqueeze(per_block, -1);
        return in_blocks(gather(per_block, slice(flatten(call[4]), 0, 0, depth), 1), 1, block);
    };

    Value zeros;
    if (call[3] && call[3].dtype() == DType::u8) {
        const Value packed = with_shape(call[3], "zero points", {columns, ceil_div(blocks * bits, 8)});
        zeros = slice(unpack_bits(packed, bits), 1, 0, blocks);
    } else if (call[3]) {
        zeros = cast(with_shape(call[3], "zero points", {columns, blocks}), DType::f32);
    }
    const Value codes = with_shape(call[1], "B", {columns, blocks, block * bits / 8});
    const Value scales = cast(with_shape(call[2], "scales", {columns, blocks}), DType::f32);
    require(call[0].rank() > 0 && call[0].size(-1) == depth, "input of shape {} does not suit K = {}", call[0].shape(),
            depth);

    Value result;
    if (bits != 2 && !call[4] && (!zeros || zeros.dtype() == DType::u8)) {
        const op::BlockMatMul product{bits, block, call.integer("accuracy_level", 0) == 4};
        result = emit(product, {widened(call[0]), flatten(codes, 1), {}, {}, scales, zeros});
    } else {
        const Value zero = zeros ? for_each_weight(cast(zeros, DType::f32)) : scalar_like(scales, 1 << (bits - 1));
        const Value weight = dequantized(cast(unpack_bits(codes, bits), DType::f32), for_each_weight(scales), zero);
        result = matmul(widened(call[0]), transpose(slice(flatten(weight, 1), 1, 0, depth)));
    }
    return cast(call[5] ? result + widened(call[5]) : result, call[0].dtype());
}

/// The formats FP4 and NF4 of bitsandbytes: each code names a fraction of its block's largest, high bits first.
Value matmul_of_codes(const Call& call) {
    constexpr double fractions[2][16] = {
        {0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25, 0, -1. / 192, -2. / 3, -1, -1. / 3, -0.5, -1. / 6, -0.25},
        {-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0, 0.07958030, 0.16093020,
         0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1}};
    const Shape shape{call.integer("N"), call.integer("K")};
    const Value pairs = flip(unpack_bits(unsqueeze(flatten(call[1]), 1), 4), 1);
    const Value table = reals(call.builder, fractions[call.integer("quant_type")], {16}, DType::f32);
    const Value values = gather(table, slice(flatten(pairs), 0, 0, shape.numel()), 0);
    const Value largest = repeated_in_blocks(flatten(call[2]), 0, call.integer("block_size"), shape.numel());
    return cast(matmul(widened(call[0]), transpose(reshape(dequantized(values, largest, {}), shape))), call[0].dtype());
}

/// Only the slices that are asked for are dequantised. An index out of range gives zeros.
Value gather_blocks(const Call& call) {
    const Value table = call[0];
    const int axis = normalize_axis(call.integer("gather_axis", 0), table.rank());
    const int blocked = normalize_axis(call.integer("quantize_axis", 1), table.rank());
    const bool is_packed = call.narrow_type(0) == nullptr;
    const int64_t bits = is_packed ? call.integer("bits", 4) : 8;
    require(bits == 8 || axis != table.rank() - 1, "cannot gather along the axis that is packed");
    require(call[2].rank() == table.rank(), "scales of shape {} do not suit {}", call[2].shape(), table.shape());

    const auto size = static_cast<double>(table.size(axis));
    const Value given = flatten(cast(call[1], DType::i64));
    const Value counted = where(less(given, 0), given + size, given);
    const Value indices = clamp(counted, 0, size - 1);
    const Value picked = gather(table, indices, axis);
    const Value codes = is_packed ? unpack_bits(picked, bits) : picked;
    const int64_t asked_block = call.integer("block_size", 128);
    const int64_t block = asked_block != 0 ? asked_block : std::max<int64_t>(table.size(blocked), 1);
    require(block > 0, "block_size cannot be {}", block);
    const auto for_each_code = [&](Value per_block, bool is_packed_too) {
        const Value at = axis == blocked ? indices / int64_scalar(call.builder, block) : indices;
        Value rows = per_block.size(axis) == 1 ? per_block : gather(per_block, at, axis);
        if (is_packed_too && bits != 8) rows = slice(unpack_bits(rows, bits), -1, 0, call[2].size(-1));
        return axis == blocked ? rows : repeated_in_blocks(rows, blocked, block, codes.size(blocked));
    };
    const Value zero =
        call[3] ? for_each_code(call[3], is_packed) : scalar_like(codes, is_packed ? 1 << (bits - 1) : 0);
    const Value values = dequantized(codes, for_each_code(call[2], false), zero);

    Shape along = Shape::filled(table.rank(), 1);
    along[axis] = given.size(0);
    const Value is_inside = reshape(binary(Function::equal, counted, indices), along);
    Shape shape = values.shape();
    shape.erase(axis);
    for (int i = 0; i < call[1].rank(); ++i) shape.insert(axis + i, call[1].size(i));
    return cast(reshape(where(is_inside, values, scalar_like(values, 0)), shape), call[2].dtype());
}

Values embed_and_normalize(const Call& call) {
    // Five tables, a mask, their five scales and their five zero points.
    Values inputs{call[0], call[1]};
    for (size_t table = 2; table < 7; ++table) {
        inputs.push_back(call[table]
                             ? dequantized(call[table], per_tensor(call[table + 6]), per_tensor(call[table + 11]))
                             : Value{});
    }
    inputs.push_back(call[7]);
    return lower_as("com.microsoft", "EmbedLayerNormalization", call, inputs);
}

Values as_in_onnx(const Call& call) { return lower_as(call.operator_name, call, {call[0], call[1], call[2]}); }

constexpr Operator rows[] = {
    {"DequantizeLinear", {2, 3}, as_in_onnx, "axis"},
    {"DynamicQuantizeMatMul", {3, 5}, dynamic_matmul},
    {"GatherBlockQuantized", {3, 4}, gather_blocks, "bits=2|4|8 block_size gather_axis quantize_axis"},
    {"MatMulBnb4", {3}, matmul_of_codes, "K N block_size quant_type=0|1 training_mode transB=1"},
    {"MatMulIntegerToFloat", {4, 7}, matmul_to_float},
    {"MatMulNBits", {3, 6}, matmul_of_blocks, "K N accuracy_level bits=2|4|8 block_size weight_prepacked=0"},
    {"NhwcMaxPool",
     {},
     max_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads strides"},
    {"QEmbedLayerNormalization", {18, 18, 2, 16}, embed_and_normalize, "epsilon"},
    {"QGemm", {6, 9}, gemm, "alpha transA transB"},
    {"QLinearAdd", {7, 8, 1, 6}, of_two<Function::add>},
    {"QLinearAveragePool",
     {4, 5, 1, 3},
     average_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"QLinearConcat", {5, Operator::many}, concatenate, "axis"},
    {"QLinearConv",
     {8, 9},
     convolution,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER channels_last dilations group kernel_shape pads strides"},
    {"QLinearGlobalAveragePool", {5}, of_one, "channels_last"},
    {"QLinearLeakyRelu", {4, 5, 1, 3}, of_one, "alpha"},
    {"QLinearMul", {7, 8, 1, 6}, of_two<Function::mul>},
    {"QLinearReduceMean", {4, 5, 1, 3}, of_one, "axes keepdims"},
    {"QLinearSigmoid", {4, 5, 1, 3}, of_one},
    {"QLinearSoftmax", {5, 5, 1, 3}, softmax_of_quantized, "axis opset"},
    {"QLinearWhere", {9}, choose},
    {"QuantizeLinear", {2, 3}, as_in_onnx, "axis"},
};

}  // namespace
}  // namespace microsoft_quantization_topic

Operators microsoft_quantization_operators() { return microsoft_quantization_topic::rows; }

}  // namespace muster::onnx
