// Operators that left the standard with operator set 10. Old files have them, and ONNX Runtime still runs them.

#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace experimental_topic {
namespace {

Value affine(const Call& call) { return call[0] * call.real("alpha", 1) + call.real("beta", 0); }

template <Function F>
Value scaled_twice(const Call& call) {
    return unary(F, call[0] * call.real("beta")) * call.real("alpha");
}

Value scale_image(const Call& call) {
    const std::vector<double> bias = call.attributes.reals("bias");
    const Value shift = reals(call.builder, bias, {std::ssize(bias)}, call[0].dtype());
    return call[0] * call.real("scale", 1) + per_channel(shift, call[0]);
}

/// The border is left, top, right and bottom. "scale", if given, is the height and width that remain.
Value crop(const Call& call) {
    Value x = call[0];
    const Shape border(call.attributes.integers("border"));
    const Shape size(call.attributes.integers("scale", Ints{}));
    border.numel();  // throws if one is negative or too large
    require(x.rank() == 4 && border.rank() == 4 && (size.empty() || size.rank() == 2),
            "cannot crop {} by a border of {} to {}", x.shape(), border, size);
    for (const int i : {0, 1})
        x = slice(x, 2 + i, border[1 - i], size.empty() ? x.size(2 + i) - border[1 - i] - border[3 - i] : size[i]);
    return x;
}

constexpr Operator rows[] = {
    {"Affine", {}, affine, "alpha beta"},
    {"Crop", {}, crop, "border scale"},
    {"DynamicSlice",
     {3, 4},
     [](const Call& call) { return lower_as("Slice", call, {call[0], call[1], call[2], call[3]}); }},
    {"ImageScaler", {}, scale_image, "bias scale"},
    {"ParametricSoftplus", {}, scaled_twice<Function::softplus>, "alpha beta"},
    {"Scale", {}, [](const Call& call) { return call[0] * call.real("scale", 1); }, "scale"},
    {"ScaledTanh", {}, scaled_twice<Function::tanh>, "alpha beta"},
};

}  // namespace
}  // namespace experimental_topic

Operators experimental_operators() { return experimental_topic::rows; }

}  // namespace muster::onnx
