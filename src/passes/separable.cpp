#include "ops/value.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Value;

bool is_pointwise(Value value) {
    const auto* conv = made_by<op::Conv>(value);
    return conv != nullptr && conv->groups == 1 && op::is_pointwise(conv->window);
}

bool is_depthwise(Value value) {
    const auto* conv = made_by<op::Conv>(value);
    return conv != nullptr && conv->is_depthwise(input_of(value).size(1), value.size(1)) &&
           !input_of(value, op::matmul_residual);
}

}  // namespace

Value fuse_separable(Graph& /*graph*/, Value value) {
    const auto* conv = made_by<op::Conv>(value);
    if (conv == nullptr || value.rank() != 4 || value.dtype() != DType::f32 || !is_used_once(input_of(value)))
        return {};
    const Value x = input_of(value);
    if (x.shape().numel() == 0) return {};

    op::SeparableConv chain;
    if (const auto* begun = made_by<op::SeparableConv>(x);
        begun != nullptr && begun->stages.back().groups > 1 && is_pointwise(value)) {
        chain = *begun;
    } else if ((is_depthwise(x) && is_pointwise(value)) ||
               (is_pointwise(x) && !input_of(x, op::matmul_residual) && is_depthwise(value))) {
        chain.stages = {*made_by<op::Conv>(x)};
    } else {
        return {};
    }
    chain.stages.push_back(*conv);
    op::Values inputs = node_of(x).inputs;
    inputs.insert(inputs.end(), node_of(value).inputs.begin() + 1, node_of(value).inputs.end());
    return op::emit(std::move(chain), std::move(inputs));
}

}  // namespace muster::passes
