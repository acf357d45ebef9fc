#include <cmath>

#include "onnx/operators/common.hpp"

namespace muster::onnx {
namespace activation_topic {
namespace {

/// An activation of several steps, which rounds half floats only once.
template <Value (*Activation)(const Call&, Value)>
Value in_full_precision(const Call& call) {
    return cast(Activation(call, widened(call[0])), call[0].dtype());
}

Value clip(const Call& call) {
    Value x = call[0];
    const auto is_known = [](Value bound) { return !bound || bound.is_constant(); };
    if (is_float(x.dtype()) && is_known(call[1]) && is_known(call[2])) {
        return clamp(x, call[1] ? call[1].read_real() : call.real("min", -INFINITY),
                     call[2] ? call[2].read_real() : call.real("max", INFINITY));
    }
    if (call[1]) x = binary(Function::max, x, reshape(call[1], {}));
    return call[2] ? binary(Function::min, x, reshape(call[2], {})) : x;
}

Value parametric_relu(const Call& call) {
    const Value x = call[0];
    Value slope = call[1];
    if (is_float(x.dtype()) && slope.is_constant() && slope.shape().numel() == 1) {
        return unary(Function::leaky_relu, x, slope.read_real());
    }
    // Before broadcasting came with operator set 7, there was one slope per channel.
    for (int axis = 2; call.opset < 7 && call[1].rank() == 1 && axis < x.rank(); ++axis) slope = unsqueeze(slope, -1);
    return where(less(x, 0), x * expand(slope, x.shape()), x);
}

Value selu(const Call& call, Value x) {
    return unary(Function::elu, x, call.real("alpha", 1.67326319217681884765625)) *
           call.real("gamma", 1.05070102214813232421875);
}

Value celu(const Call& call, Value x) {
    const double alpha = call.real("alpha", 1);
    const Value below = clamp(x, -INFINITY, 0) / alpha;
    // Unlike exp(x) - 1, elu is accurate near zero; but it is the identity above.
    return relu(x) + (alpha > 0 ? unary(Function::elu, below, 1) : unary(Function::exp, below) - 1) * alpha;
}

Value mish(const Call& /*call*/, Value x) { return x * unary(Function::tanh, unary(Function::softplus, x)); }
Value softsign(const Call& /*call*/, Value x) { return x / (unary(Function::abs, x) + 1); }

Value shrink(const Call& call) {
    const Value x = as_real(call[0]);
    const double bias = call.real("bias", 0);
    const double threshold = call.real("lambd", 0.5);
    const Value above = where(greater(x, threshold), x - bias, scalar_like(x, 0));
    return cast(where(less(x, -threshold), x + bias, above), call[0].dtype());
}

Value thresholded_relu(const Call& call) {
    return where(greater(call[0], call.real("alpha", 1)), call[0], scalar_like(call[0], 0));
}

Value gelu(const Call& call) {
    return unary(call.choice("approximate", {"none", "tanh"}) == 0 ? Function::gelu : Function::gelu_tanh, call[0]);
}

Value elu(const Call& call) { return unary(Function::elu, call[0], call.real("alpha", 1)); }
Value leaky_relu(const Call& call) { return unary(Function::leaky_relu, call[0], call.real("alpha", 0.01F)); }
Value swish(const Call& call) { return unary(Function::silu, call[0], call.real("alpha", 1)); }

Value hard_sigmoid(const Call& call) {
    return unary(Function::hard_sigmoid, call[0], call.real("alpha", 0.2F), call.real("beta", 0.5));
}

template <Value (*Gate)(const Call&)>
Value gated(const Call& call) {
    require(call[0].shape() == call[1].shape(), "the gate has shape {}, the values {}", call[0].shape(),
            call[1].shape());
    return Gate(call) * call[1];
}

Values dropout(const Call& call) {
    const double ratio = call[1] ? call[1].read_real() : 0.5;
    if (call[2] && call[2].read_integer() != 0 && ratio != 0) {
        fail(ErrorCode::unsupported, "Dropout in training mode is not supported");
    }
    return {call[0], full(call.builder, call[0].shape(), 1, call.opset < 10 ? call[0].dtype() : DType::boolean)};
}

constexpr Operator rows[] = {
    {"Celu", {}, in_full_precision<celu>, "alpha"},
    {"Clip", {1, 3}, clip, "min max"},
    {"Dropout", {1, 3, 2}, dropout, "is_test ratio seed"},
    {"Elu", {}, elu, "alpha"},
    {"GeGLU", {2}, gated<gelu>, "approximate=none|tanh"},
    {"Gelu", {}, gelu, "approximate=none|tanh"},
    {"HardSigmoid", {}, hard_sigmoid, "alpha beta"},
    {"HardSwish", {}, [](const Call& call) { return unary(Function::hard_swish, call[0], 1.0 / 6, 0.5); }},
    {"LeakyRelu", {}, leaky_relu, "alpha"},
    {"Mish", {}, in_full_precision<mish>},
    {"PRelu", {2}, parametric_relu},
    {"Relu", {}, [](const Call& call) { return relu(call[0]); }},
    {"Selu", {}, in_full_precision<selu>, "alpha gamma"},
    {"Shrink", {}, shrink, "bias lambd"},
    {"Sigmoid", {}, [](const Call& call) { return unary(Function::sigmoid, call[0]); }},
    {"Softplus", {}, [](const Call& call) { return unary(Function::softplus, call[0]); }},
    {"Softsign", {}, in_full_precision<softsign>},
    {"SwiGLU", {2}, gated<swish>, "alpha"},
    {"Swish", {}, swish, "alpha"},
    {"ThresholdedRelu", {}, thresholded_relu, "alpha"},
};

}  // namespace
}  // namespace activation_topic

Operators activation_operators() { return activation_topic::rows; }

}  // namespace muster::onnx
