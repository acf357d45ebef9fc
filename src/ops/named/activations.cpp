#include <cmath>

#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace activation_topic {
namespace {

/// Throws unless the input is floating point.
Value wide_float(Value input) {
    require_float(input);
    return widened(input);
}

Value hardtanh(Value input, double min_val, double max_val) {
    require(input.dtype() != DType::boolean, "bool input is not supported");
    require(!(min_val > max_val), "min_val, {}, is above max_val, {}", min_val, max_val);
    const Value result = clamp(input, min_val, max_val);
    return result == input ? copy(input) : result;
}

Value rectify(Value input) { return hardtanh(input, 0, INFINITY); }
Value relu6(Value input) { return hardtanh(input, 0, 6); }
Value leaky_relu(Value input, double negative_slope) { return unary(Function::leaky_relu, input, negative_slope); }
Value elu(Value input, double alpha) { return unary(Function::elu, input, alpha); }
Value silu(Value input) { return unary(Function::silu, input, 1); }
Value hardsigmoid(Value input) { return unary(Function::hard_sigmoid, input, 1.0 / 6, 0.5); }
Value hardswish(Value input) { return unary(Function::hard_swish, input, 1.0 / 6, 0.5); }

Value selu(Value input) { return cast(elu(wide_float(input), 1.6732632423543772) * 1.0507009873554805, input.dtype()); }

Value celu(Value input, double alpha) {
    require(alpha > 0, "alpha must be positive, not {}", alpha);
    return cast(elu(wide_float(input) / alpha, 1) * alpha, input.dtype());
}

Value prelu(Value input, Value weight) {
    require_one_float_dtype(std::array{&input.type(), &weight.type()});
    require(weight.rank() <= 1, "weight must have at most one axis, not shape {}", weight.shape());
    const Value slope = weight.shape().numel() == 1 ? reshape(weight, {}) : per_channel(weight, input);
    const Value x = widened(input);
    return cast(where(binary(Function::less, scalar_like(x, 0), x), x, x * widened(slope)), input.dtype());
}

Value gelu(Value input, const std::string& approximate) {
    require(approximate == "none" || approximate == "tanh", "approximate must be 'none' or 'tanh', not '{}'",
            approximate);
    return unary(approximate == "tanh" ? Function::gelu_tanh : Function::gelu, input);
}

Value softplus(Value input, double beta, double threshold) {
    const Value x = wide_float(input);
    // Beyond 20, f32 cannot tell softplus(x) from x.
    if (beta == 1 && threshold >= 20 && x.dtype() == DType::f32) return unary(Function::softplus, input);
    const Value steep = x * beta;
    const Value is_linear = binary(Function::less, scalar_like(x, threshold), steep);
    return cast(where(is_linear, x, unary(Function::softplus, steep) / beta), input.dtype());
}

Value mish(Value input) {
    const Value x = wide_float(input);
    return cast(x * unary(Function::tanh, unary(Function::softplus, x)), input.dtype());
}

Value logsigmoid(Value input) { return cast(-unary(Function::softplus, -wide_float(input)), input.dtype()); }

Value glu(Value input, int64_t dim) {
    const Value x = wide_float(input);
    const int64_t half = x.size(dim) / 2;
    require(x.size(dim) % 2 == 0, "axis {} has the odd size {}", dim, x.size(dim));
    return cast(slice(x, dim, 0, half) * unary(Function::sigmoid, slice(x, dim, half, half)), input.dtype());
}

template <Value (*Along)(Value, int64_t)>
Value normalized(Value input, int64_t dim, std::optional<DType> dtype) {
    const Value x = cast(input, dtype.value_or(input.dtype()));
    return reshape(Along(x.rank() == 0 ? flatten(x) : x, dim), x.shape());
}

// SplitMix64 of each element's position, so that the choice does not depend on the device or the threads.
Value dropout(Value input, double p, bool training, Seed seed) {
    require(p >= 0 && p <= 1, "p must be from 0 to 1, not {}", p);
    if (!training || p == 0) return input;
    const Value x = wide_float(input);
    Builder& builder = x.builder();
    const auto word = [&](std::uint64_t bits) {
        return integers(builder, std::array{static_cast<int64_t>(bits)}, {}, DType::u64);
    };
    const auto mix = [&](Value bits, int shift, std::uint64_t factor) {
        return binary(Function::bit_xor, bits, binary(Function::shift_right, bits, word(shift))) * word(factor);
    };
    const Value position = cast(reshape(arange(builder, x.shape().numel()), x.shape()), DType::u64);
    const Value start = cast(seed, DType::u64) + position * word(0x9e3779b97f4a7c15U);
    const Value bits = mix(mix(start, 30, 0xbf58476d1ce4e5b9U), 27, 0x94d049bb133111ebU);
    const Value keeps = binary(Function::less_equal, word(static_cast<std::uint64_t>(p * 0x1p53)),
                               binary(Function::shift_right, bits, word(11)));
    return cast(x * (cast(keeps, x.dtype()) * (p == 1 ? 0 : 1 / (1 - p))), input.dtype());
}

constexpr std::array entries{
    define<rectify>("relu(input, inplace=False)"),
    define<relu6>("relu6(input, inplace=False)"),
    define<hardtanh>("hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)"),
    define<leaky_relu>("leaky_relu(input, negative_slope=0.01, inplace=False)"),
    define<prelu>("prelu(input, weight)"),
    define<elu>("elu(input, alpha=1.0, inplace=False)"),
    define<selu>("selu(input, inplace=False)"),
    define<celu>("celu(input, alpha=1.0, inplace=False)"),
    define<gelu>("gelu(input, approximate='none')"),
    define<silu>("silu(input, inplace=False)"),
    define<mish>("mish(input, inplace=False)"),
    define<hardsigmoid>("hardsigmoid(input, inplace=False)"),
    define<hardswish>("hardswish(input, inplace=False)"),
    define<softplus>("softplus(input, beta=1.0, threshold=20.0)"),
    define<logsigmoid>("logsigmoid(input)"),
    define<glu>("glu(input, dim=-1)"),
    define<normalized<softmax>>("softmax(input, dim=-1, *, dtype=None)"),
    define<normalized<log_softmax>>("log_softmax(input, dim=-1, *, dtype=None)"),
    define<dropout>("dropout(input, p=0.5, training=True, inplace=False)"),
};

}  // namespace
}  // namespace activation_topic

std::span<const Entry> activation_ops() { return activation_topic::entries; }

}  // namespace muster::op::named
