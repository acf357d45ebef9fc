// The functions that a product applies in its registers, as ops/scalar.hpp defines them. Real is replaced by f32 or
// f64. A compiler drops the helpers that are not called.

#define FUNCTION_Real(name, value) \
    HELPER Real name##_Real(Real x, Real y, Real alpha, Real beta) { return Real(value); }

HELPER Real logistic_Real(Real x) { return 1 / (1 + exp(-x)); }

// NaN stays, and the upper bound wins over the lower.
HELPER Real between_Real(Real x, Real low, Real high) {
    const Real raised = x < low ? low : x;
    return high < raised ? high : raised;
}

FUNCTION_Real(tanh, tanh(x))
FUNCTION_Real(sigmoid, logistic_Real(x))
FUNCTION_Real(softplus, (x < 0 ? 0 : x) + log1p(exp(-fabs(x))))
FUNCTION_Real(gelu, x * 0.5f * erfc(x * -Real(SQRT_HALF)))
FUNCTION_Real(gelu_tanh, x * logistic_Real(Real(SQRT_8_OVER_PI) * (x + Real(44715) / 1000000 * x * x * x)))
FUNCTION_Real(silu, x * logistic_Real(alpha * x))
FUNCTION_Real(hard_sigmoid, between_Real(alpha * x + beta, 0, 1))
FUNCTION_Real(hard_swish, x * between_Real(alpha * x + beta, 0, 1))
FUNCTION_Real(leaky_relu, x < 0 ? alpha * x : x)
FUNCTION_Real(elu, x < 0 ? alpha * expm1(x) : x)
FUNCTION_Real(clamp, between_Real(x, alpha, beta))
