// The domain com.microsoft, which ONNX Runtime's optimisers write.

#include "onnx/operators/common.hpp"

namespace muster::onnx {
namespace microsoft_topic {
namespace {

template <Function Gelu>
Value biased(const Call& call) {
    return unary(Gelu, call[1] ? call[0] + call[1] : call[0]);
}

Value quick_gelu(const Call& call) { return unary(Function::silu, call[0], call.real("alpha", 1.702)); }

constexpr Operator rows[] = {
    {"BiasGelu", {2}, biased<Function::gelu>},
    {"FastGelu", {1, 2}, biased<Function::gelu_tanh>},
    {"Gelu", {}, biased<Function::gelu>},
    {"QuickGelu", {}, quick_gelu, "alpha"},
};

}  // namespace
}  // namespace microsoft_topic

Operators microsoft_operators() { return microsoft_topic::rows; }

}  // namespace muster::onnx
