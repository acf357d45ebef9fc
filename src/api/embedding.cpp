#include "api/embedding.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster {
namespace {

using graph::Source;
using op::Function;
using op::Value;
using op::Values;

/// How surely an input is the attention mask; 0 if it is not.
int likeness_to_mask(const ValueInfo& input) {
    if (input.name == "attention_mask") return 2;
    const bool is_matrix = !input.shape || input.shape->size() == 2;
    return is_matrix && lower_case(input.name).find("mask") != std::string::npos ? 1 : 0;
}

/// The mask's variable. One that the chosen outputs do not need becomes an input again.
int mask_of(onnx::Imported& model) {
    const auto used = std::ranges::max_element(model.inputs, {}, likeness_to_mask);
    const auto pruned = std::ranges::max_element(
        model.pruned, {}, [](const onnx::PrunedInput& input) { return likeness_to_mask(input.info); });
    const int used_likeness = used == model.inputs.end() ? 0 : likeness_to_mask(*used);
    if (pruned == model.pruned.end() || likeness_to_mask(pruned->info) <= used_likeness) {
        return used_likeness > 0 ? model.source.inputs[used - model.inputs.begin()] : Source::absent;
    }
    model.inputs.push_back(pruned->info);
    model.source.inputs.push_back(pruned->variable);
    model.pruned.erase(pruned);
    return model.source.inputs.back();
}

Value mean_of_tokens(Value states, Value mask) {
    if (!mask) return op::mean(states, {1}, false);
    require(mask.shape() == states.shape().sub(0, 2), "the attention mask has shape {}, but the hidden states have {}",
            mask.shape(), states.shape());
    const Value is_kept = op::unsqueeze(op::cast(mask, DType::boolean), 2);
    const Value sum = op::reduce(Function::add, op::where(is_kept, states, op::scalar_like(states, 0)), {1}, false);
    const Value count = op::reduce(Function::add, op::cast(is_kept, states.dtype()), {1}, false);
    return sum / op::clamp(count, 1, INFINITY);
}

/// A vector lies along the last axis, or the last that is not 1 in [rows, features, 1, 1]. Zeros stay zeros.
Value unit_vectors(Value x) {
    int axis = x.rank() - 1;
    while (axis > 1 && x.size(axis) == 1) --axis;
    const Value length = op::unary(Function::sqrt, op::reduce(Function::add, x * x, {axis}));
    return x / op::clamp(length, 1e-12, INFINITY);
}

/// A change to those outputs that are floats of a suitable rank.
struct Change {
    std::string label;
    std::string needs;
    bool (*suits)(size_t rank);
    Value (*apply)(Value output, Value mask);

    /// The outputs come first, and then the mask.
    Values operator()(op::Builder&, std::span<const Value> inputs) const {
        Values outputs(inputs.begin(), inputs.end() - 1);
        bool is_applied = false;
        for (Value& output : outputs) {
            if (!is_float(output.dtype()) || !suits(output.shape().size())) continue;
            output = op::cast(apply(op::widened(output), inputs.back()), output.dtype());
            is_applied = true;
        }
        require(is_applied, "needs {}, not {}{}", needs, inputs[0].dtype(), inputs[0].shape());
        return outputs;
    }

    /// Whether it may apply, as far as the model declares.
    bool may_suit(const ValueInfo& output) const {
        return is_float(output.dtype.value_or(DType::f32)) && (!output.shape || suits(output.shape->size()));
    }
};

void append(onnx::Imported& model, const Change& change, int mask) {
    require(std::ranges::any_of(model.outputs, [&](const ValueInfo& output) { return change.may_suit(output); }),
            "{} needs {}, but '{}' is {}", change.label, change.needs, model.outputs[0].name,
            describe(model.outputs[0]));
    Source& source = model.source;
    Source::Step step{change.label, source.outputs, {}, change};
    step.inputs.push_back(mask);
    for (int& output : source.outputs) output = source.variable_count++;
    step.outputs = source.outputs;
    source.steps.push_back(std::move(step));
}

void append_pooling(onnx::Imported& model, bool is_mean) {
    const auto first_token = [](Value states, Value) { return op::squeeze(op::slice(states, 1, 0, 1), 1); };
    const Change pooling{is_mean ? "mean pooling" : "cls pooling", "an output of floats [rows, tokens, features]",
                         [](size_t rank) { return rank == 3; }, is_mean ? mean_of_tokens : +first_token};
    append(model, pooling, is_mean ? mask_of(model) : Source::absent);
    for (ValueInfo& output : model.outputs) {
        if (output.shape && pooling.may_suit(output)) output.shape->erase(output.shape->begin() + 1);
    }
}

}  // namespace

void append_embedding(onnx::Imported& model, std::string_view pool, bool normalize) {
    require(pool.empty() || pool == "cls" || pool == "mean", "pool must be cls or mean, not '{}'", pool);
    if (!pool.empty()) append_pooling(model, pool == "mean");
    if (!normalize) return;
    append(model,
           {"normalizing", "an output of floats [rows, features]", [](size_t rank) { return rank >= 2; },
            [](Value x, Value) { return unit_vectors(x); }},
           Source::absent);
}

}  // namespace muster
