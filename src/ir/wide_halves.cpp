#include "ir/wide_halves.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "ops/elementwise.hpp"
#include "ops/primitive.hpp"

namespace muster::ir {

using op::Value;

Value WideHalves::wrap(const Variable& variable) {
    if (!variable.stored) return {};
    if (variable.stands_for) inner_.note_half(variable.stored.id(), *variable.stands_for);
    entries_.push_back({variable, {variable.dtype(), variable.stored.shape()}});
    return {*this, static_cast<int>(entries_.size()) - 1};
}

Variable WideHalves::unwrap(Value value) const { return value ? entries_[value.id()].variable : Variable{}; }

Value WideHalves::add(op::Primitive primitive, std::span<const Value> inputs, const op::Type& result) {
    op::Values stored;
    for (const Value input : inputs) stored.push_back(unwrap(input).stored);
    const auto is_wide = [&](Value input) { return unwrap(input).stands_for.has_value(); };

    if (const auto* map = primitive.as<op::Map>(); map && map->steps.back().formula.function == op::Function::cast) {
        if (inputs[0].dtype() == DType::f32 && is_half_float(result.dtype)) return wrap({stored[0], result.dtype});
        if (is_half_float(inputs[0].dtype()) && result.dtype == DType::f32) {
            // Later ops share the cast. A constant's is folded anyway, and a table had better be read in halves.
            const Value wide = op::widened(stored[0]);
            if (!wide.is_constant()) entries_[inputs[0].id()].variable = {wide, inputs[0].dtype()};
            return wrap({wide});
        }
    } else if (std::ranges::any_of(inputs, is_wide)) {
        // Only primitives that move elements take half floats, and those give what they take.
        for (Value& input : stored) input = op::widened(input);
        return wrap({inner_.add(std::move(primitive), stored, {DType::f32, result.shape}), result.dtype});
    }
    return wrap({inner_.add(std::move(primitive), stored, result)});
}

Value WideHalves::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return wrap({inner_.literal(type, bytes)});
}

Value WideHalves::weight(const std::shared_ptr<const op::Weight>& weight) { return wrap({inner_.weight(weight)}); }

}  // namespace muster::ir
