// The other passes see a half-float model in f32. On a card with tensor cores this one puts half floats back where they
// pay: into the operands of products, and into whatever makes those. The rest stays in f32, so a softmax, a norm's sums
// or a residual stream that no product reads neither overflows nor is rounded.

#include <algorithm>
#include <unordered_map>

#include "base/elements.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;
using Half = std::optional<DType>;

Half if_half(DType dtype) { return is_half_float(dtype) ? Half(dtype) : std::nullopt; }

Half widened_from(Value value) {
    const Value source = argument_of(value, Function::cast);
    return source && value.dtype() == DType::f32 ? if_half(source.dtype()) : std::nullopt;
}

bool is_narrowing(Value value) {
    const Value source = argument_of(value, Function::cast);
    return source && source.dtype() == DType::f32 && is_half_float(value.dtype());
}

/// How many of its first inputs a product multiplies.
size_t factors_of(Value value) {
    return made_by<op::Attention>(value) ? 3 : made_by<op::MatMul>(value) || made_by<op::Conv>(value) ? 2 : 0;
}

/// How many of its first inputs it only picks elements from, so that rounding may come before it as well as after.
size_t sources_of(Value value) {
    const auto* pool = made_by<op::Pool>(value);
    if (const auto* update = made_by<op::UpdateSlice>(value)) return update->is_assignment ? 0 : 2;
    if (made_by<op::Concat>(value) != nullptr) return node_of(value).inputs.size();
    const bool is_view = node_of(value).is_computed() && node_of(value).primitive.is_view();
    return is_view || made_by<op::Gather>(value) || (pool && pool->kind == op::Pooling::max) ? 1 : 0;
}

/// Those whose kernels read their first input, and write their result, in either width.
bool takes_either_width(Value value) { return made_by<op::LayerNorm>(value) || made_by<op::Pool>(value); }

/// Whether weights that were scaled, as by a batch norm, lose no more in f16 than the model's own did: each output's
/// largest must be a normal number there.
bool fits_f16(Graph& graph, Value weights, int output_axis) {
    return graph.constants().inspected(node_of(weights).constant, "fits f16", [&](const StridedTensor&) {
        const Value rows = op::reshape(op::transpose(weights, 0, output_axis), {weights.size(output_axis), -1});
        const Value largest = op::reduce(Function::max, op::unary(Function::abs, rows), {1});
        const auto is_normal = [](double each) { return each == 0 || (each >= 0x1p-14 && each <= 65504); };
        return int64_t{std::ranges::all_of(largest.read_reals(), is_normal)};
    }) != 0;
}

class HalfStorage {
public:
    HalfStorage(Graph& graph, bool may_round) : graph_(graph), may_round_(may_round), facts_(graph.size()) {
        const op::Values order = graph.ancestry(graph.roots());
        for (const Value value : order) look_at(value);
        for (const Value root : graph.roots()) facts_[root.id()].is_read_wide = facts_[root.id()].has_other_uses = true;
        for (auto value = order.rbegin(); value != order.rend(); ++value) ask_of_inputs(*value);
        for (const Value value : order) {
            if (!node_of(value).is_computed() && !value.is_constant()) cast_if_needed(value);
        }
    }

    Value rewrite(Value value) {
        const Node& node = node_of(value);
        if (widened_from(value)) {
            halves_[value.id()] = input_of(value);
        } else if (is_narrowing(value)) {
            if (const Value source = as_stored(input_of(value)); source.dtype() == value.dtype()) return source;
        } else if (node.primitive.is_view()) {
            const Value source = as_stored(input_of(value));
            if (source != input_of(value))
                halves_[value.id()] = graph_.add(node.primitive, {&source, 1}, {source.dtype(), value.shape()});
            cast_if_needed(value);
        } else if (const Value changed = with_halves(value)) {
            graph_.pass_on_origins(value, changed);
            if (changed.dtype() == value.dtype()) return changed;
            const Value wide = op::cast(changed, DType::f32);
            halves_[wide.id()] = changed;
            return wide;
        } else {
            cast_if_needed(value);
        }
        return {};
    }

private:
    struct Facts {
        Half may_be;                  ///< it holds such half floats already, or the model would round it to them
        Half multiplies;              ///< for a product whose factors may all be those
        bool is_needed = false;       ///< in them, by such a product
        Half cast_to;                 ///< by some use
        bool has_other_uses = false;  ///< than that cast
        bool is_read_wide = false;    ///< by a kernel that takes no half floats

        Half stored() const { return is_needed ? may_be : has_other_uses ? std::nullopt : cast_to; }
    };

    void look_at(Value value) {
        if (value.dtype() != DType::f32) return;
        const Node& node = node_of(value);
        Facts& facts = facts_[value.id()];
        if (value.is_constant()) {
            facts.may_be = if_half(ir::ConstantPool::stored_dtype(node.constant));
            return;
        }
        const auto common = [&](size_t count) -> Half {
            const Half first = count > 0 ? facts_[node.inputs[0].id()].may_be : std::nullopt;
            for (size_t i = 1; i < count && first; ++i) {
                if (facts_[node.inputs[i].id()].may_be != first && !may_round_weights(value, i, *first)) return {};
            }
            return first;
        };
        facts.multiplies = common(factors_of(value));
        facts.may_be = widened_from(value) ? widened_from(value) : common(sources_of(value));
        if (!facts.may_be && may_round_) facts.may_be = node.stands_for;
    }

    bool may_round_weights(Value layer, size_t input, DType half) {
        const Value weights = input_of(layer, input);
        if (!may_round_ || factors_of(layer) != 2 || !weights.is_constant() || node_of(weights).stands_for != half ||
            weights.shape().numel() == 0)
            return false;
        return half == DType::bf16 || fits_f16(graph_, weights, made_by<op::Conv>(layer) ? 0 : weights.rank() - 1);
    }

    void ask_of_inputs(Value value) {
        const Node& node = node_of(value);
        const Facts facts = facts_[value.id()];
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            if (!node.inputs[i]) continue;
            Facts& input = facts_[node.inputs[i].id()];
            const bool is_source = i < sources_of(value);
            const Half cast_to = is_narrowing(value)             ? value.dtype()
                                 : is_source && !facts.is_needed ? facts.stored()
                                                                 : std::nullopt;
            input.has_other_uses |= !cast_to || input.cast_to.value_or(*cast_to) != cast_to;
            if (cast_to) input.cast_to = cast_to;

            const Half needed = i < factors_of(value)          ? facts.multiplies
                                : is_source && facts.is_needed ? facts.may_be
                                                               : std::nullopt;
            input.is_needed |= needed && needed == input.may_be;

            const bool is_residual = facts.multiplies && factors_of(value) == 2 && i == op::matmul_residual;
            const bool takes_halves =
                cast_to || needed || is_residual || made_by<op::Map>(value) || (i == 0 && takes_either_width(value));
            input.is_read_wide |= node.primitive.is_view() ? facts.is_read_wide : !takes_halves;
        }
    }

    /// For a value whose own kernel cannot write half floats.
    void cast_if_needed(Value value) {
        const Facts& facts = facts_[value.id()];
        if (facts.is_needed && !halves_.contains(value.id())) halves_[value.id()] = op::cast(value, *facts.may_be);
    }

    /// Its half floats if it has any, and otherwise itself.
    Value as_stored(Value value) const {
        const auto found = value ? halves_.find(value.id()) : halves_.end();
        return found != halves_.end() ? found->second : value;
    }

    Value exactly_in(DType half, Value value) {
        if (!value || !value.is_constant()) return as_stored(value).dtype() == half ? as_stored(value) : Value{};
        const ir::Constant original = ir::ConstantPool::before_cast(node_of(value).constant);
        return original && original.dtype == half ? graph_.add_constant(original) : Value{};
    }

    Value narrowed(DType half, Value value) {
        const Value exact = exactly_in(half, value);
        return exact ? exact : op::cast(value, half);
    }

    /// The value computed from half floats, or as half floats. Nothing if it takes and gives none.
    Value with_halves(Value value) {
        const Facts& facts = facts_[value.id()];
        op::Primitive primitive = node_of(value).primitive;
        op::Values inputs = node_of(value).inputs;
        Half stored = facts.stored();
        if (auto* map = std::get_if<op::Map>(&primitive)) {
            for (Value& input : inputs) input = as_stored(input);
            const auto last = static_cast<int>(inputs.size() + map->steps.size()) - 1;
            if (stored) map->steps.push_back({{Function::cast}, *stored, {last, last, last}});
        } else if (takes_either_width(value)) {
            inputs[0] = as_stored(inputs[0]);
        } else if (facts.multiplies) {
            for (size_t i = 0; i < factors_of(value); ++i) inputs[i] = narrowed(*facts.multiplies, inputs[i]);
            if (factors_of(value) == 2) stored = arrange_epilogue(facts, inputs);
        } else if (stored && sources_of(value) > 0) {
            for (size_t i = 0; i < sources_of(value); ++i) inputs[i] = narrowed(*stored, inputs[i]);
        } else {
            return {};
        }
        if (!stored && inputs == node_of(value).inputs) return {};
        return graph_.add(std::move(primitive), inputs, {stored.value_or(value.dtype()), value.shape()});
    }

    /// Libraries take a bias and a residual only in the result's dtype. So a sum with a residual of half floats is
    /// stored in them too, as in the model. Gives the result's dtype.
    Half arrange_epilogue(const Facts& facts, op::Values& inputs) {
        Half stored = facts.stored();
        Value& residual = inputs[op::matmul_residual];
        residual = as_stored(residual);
        if (!stored && residual && residual.dtype() == facts.may_be && !facts.is_read_wide && may_round_)
            stored = facts.may_be;
        Value& bias = inputs[op::matmul_bias];
        if (const Value exact = stored && bias ? exactly_in(*stored, bias) : Value{}) bias = exact;
        return stored;
    }

    Graph& graph_;
    bool may_round_;
    std::vector<Facts> facts_;               // by value, as the graph was at first
    std::unordered_map<int, Value> halves_;  // by f32 value
};

}  // namespace

void store_halves(Graph& graph, Precision precision) {
    HalfStorage storage(graph, precision != Precision::strict);
    graph.rewrite([&](Graph&, Value value) { return storage.rewrite(value); });
}

}  // namespace muster::passes
