// Group and instance norm are lowered to a layer norm between two reshapes, which copy an image that is channels-last.

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "ops/value.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// A layer norm of [batch, groups, elements], and what scales and shifts each group afterwards.
struct NormOfGroups {
    Value norm;
    Value scale;
    Value shift;
};

std::optional<NormOfGroups> norm_of_groups(Value value) {
    if (value.rank() != 3 || value.dtype() != DType::f32 || value.shape().numel() == 0) return std::nullopt;
    NormOfGroups found{value};
    const auto peel = [&](Function function) {
        const Value inner = argument_of(found.norm, function);
        if (!is_used_once(inner) || inner.shape() != value.shape()) return Value{};
        const Value operand = along_axis(input_of(found.norm, 1), value, 1);
        if (operand) found.norm = inner;
        return operand;
    };
    found.shift = peel(Function::add);
    found.scale = peel(Function::mul);
    const auto* norm = made_by<op::LayerNorm>(found.norm);
    const bool is_bare = norm != nullptr && norm->centre && !input_of(found.norm, 1) && !input_of(found.norm, 2);
    return is_bare ? std::optional(found) : std::nullopt;
}

Value emit_for(Value image, const NormOfGroups& found) {
    const int64_t groups = found.norm.size(1);
    const auto by_channel = [&](Value by_group) {
        return by_group ? op::flatten(op::expand(op::unsqueeze(by_group, 1), {groups, image.size(1) / groups}))
                        : by_group;
    };
    return op::emit(op::GroupNorm{groups, made_by<op::LayerNorm>(found.norm)->epsilon},
                    {image, by_channel(found.scale), by_channel(found.shift), {}});
}

}  // namespace

Value recognize_group_norm(Graph& /*graph*/, Value value) {
    const bool is_reshaped = made_by<op::Reshape>(value) != nullptr;
    if (is_reshaped ? !is_used_once(input_of(value)) : !argument_of(value, Function::mul)) return {};
    const std::optional<NormOfGroups> found = norm_of_groups(is_reshaped ? input_of(value) : value);
    if (!found) return {};
    const Value rows = input_of(found->norm);
    if (made_by<op::Reshape>(rows) == nullptr) {
        // A signal's channels are its groups already. A factor for each tells them from a transformer's tokens.
        return !is_reshaped && found->scale.size(0) > 1 ? emit_for(rows, *found) : Value{};
    }
    const Value image = input_of(rows);
    const bool has_groups = image.rank() >= 3 && image.size(0) == rows.size(0) && image.size(1) % rows.size(1) == 0;
    return is_reshaped && has_groups && image.shape() == value.shape() ? emit_for(image, *found) : Value{};
}

}  // namespace muster::passes
