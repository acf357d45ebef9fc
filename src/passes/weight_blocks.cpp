// Finds the matmuls of float data with weights that a file dequantises first, whether in blocks or not.

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "passes/passes.hpp"
#include "passes/quantization.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// The least and the largest that BlockMatMul is given. The least is its own limit.
constexpr int64_t least_block = 16;
constexpr int64_t largest_block = 128;

/// A scale or a zero point, as [outputs, runs], each of which holds for so many weights along the depth.
struct Runs {
    Value values;
    int64_t length = 0;
};

/// `parameter` broadcasts to weights of the stored `shape`, whose depth is along `axis`.
Runs runs_of(Graph& graph, Value parameter, const Shape& shape, int axis) {
    const auto by_output = [&](Value x) { return axis == 0 ? op::transpose(x) : x; };
    const Value each = op::expand(parameter, shape);
    const ir::Constant constant = node_of(each).constant;
    if (constant.layout.strides[axis] == 0) return {by_output(op::slice(each, axis, 0, 1)), shape[axis]};

    // Blocks are repeated along a new axis, which is then merged into theirs.
    const auto [primitive, inputs] = ir::ConstantPool::recipe_of(constant);
    if (primitive == nullptr || primitive->as<op::Reshape>() == nullptr) return {};
    const Layout& repeated = inputs[0].layout;
    if (repeated.shape.rank() != 3 || repeated.strides[axis + 1] != 0 ||
        repeated.shape[axis] * repeated.shape[axis + 1] != shape[axis])
        return {};
    const int64_t length = repeated.shape[axis + 1];
    return {by_output(op::squeeze(op::slice(graph.add_constant(inputs[0]), axis + 1, 0, 1), axis + 1)), length};
}

/// One value for each block of the depth.
Value for_blocks(const Runs& runs, int64_t block) {
    const Shape shape{runs.values.size(0), runs.values.size(1), ceil_div(runs.length, block)};
    return op::flatten(op::expand(op::unsqueeze(runs.values, -1), shape), 1);
}

struct CodeRange {
    int64_t bits;
    double lowest;
};

/// Codes of fewer than 8 bits are held in bytes: masked, and if they are signed, cast and lowered.
CodeRange range_of(Value codes) {
    const auto is = [](Value x, int64_t number) { return x && x.shape().numel() == 1 && x.read_integer() == number; };
    const auto is_masked = [&](Value x) { return is(operand_of(x, Function::bit_and, 1), 15); };
    if (codes.dtype() == DType::u8) return {is_masked(codes) ? 4 : 8, 0};
    const bool is_lowered = is(operand_of(codes, Function::add, 1), -8);
    return is_lowered && is_masked(operand_of(operand_of(codes, Function::add), Function::cast)) ? CodeRange{4, -8}
                                                                                                 : CodeRange{8, -128};
}

Value from_zero(Value codes, const CodeRange& range) { return op::cast(codes, DType::u8) + -range.lowest; }

Value packed(Value codes, const CodeRange& range, int64_t block) {
    const int64_t outputs = codes.size(0), depth = codes.size(1);
    const Value whole = op::pad(from_zero(codes, range), {0, 0}, {0, round_up(depth, block) - depth});
    if (range.bits == 8) return whole;
    const Value pairs = op::reshape(whole, {outputs, -1, 2});
    return op::squeeze(op::slice(pairs, 2, 0, 1) + op::slice(pairs, 2, 1, 1) * 16, 2);
}

}  // namespace

Value recognize_weight_blocks(Graph& graph, Value value) {
    const auto* matmul = made_by<op::MatMul>(value);
    if (matmul == nullptr || value.dtype() != DType::f32 || value.shape().numel() == 0) return {};
    const Value real = input_of(value, op::matmul_weight);
    if (!real.is_constant() || real.rank() != 2 || real.size(0) < least_block) return {};

    // Transposing a constant only changes the view, and the expression is that of the stored order.
    const int axis = node_of(real).constant.layout.is_contiguous() ? 0 : 1;
    const Dequantized weight = split_dequantized(axis == 0 ? real : op::transpose(real));
    if (!weight.codes || !op::is_byte(weight.codes.dtype())) return {};
    const CodeRange range = range_of(weight.codes);
    const Value zero = weight.zero ? weight.zero : op::scalar_like(weight.codes, 0);

    const Runs scales = runs_of(graph, weight.scale, weight.codes.shape(), axis);
    const Runs zeros = runs_of(graph, zero, weight.codes.shape(), axis);
    if (!scales.values || !zeros.values) return {};
    if (weight.zero && range.lowest == -8 &&
        op::reduce(Function::min, zeros.values, {0, 1}, false).read_integer() < range.lowest)
        return {};
    int64_t block = largest_block;
    for (const Runs& runs : {scales, zeros}) {
        while (runs.values.size(1) > 1 && runs.length % block != 0) block /= 2;
    }
    if (block < least_block) return {};

    const Value codes = packed(axis == 0 ? op::transpose(weight.codes) : weight.codes, range, block);
    return op::emit(
        op::BlockMatMul{range.bits, block, false, matmul->activation},
        {input_of(value, op::matmul_data), codes, input_of(value, op::matmul_bias),
         input_of(value, op::matmul_residual), for_blocks(scales, block), from_zero(for_blocks(zeros, block), range)});
}

}  // namespace muster::passes
