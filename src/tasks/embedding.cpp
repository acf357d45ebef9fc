#include "tasks/embedding.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.hpp"
#include "base/value_info.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::tasks {
namespace {

using op::Function;
using op::Value;
using op::Values;

/// The variable of an input. One that the chosen outputs do not need becomes an input again.
int input_variable(onnx::Imported& model, const std::string& name) {
    const auto used = std::ranges::find(model.inputs, name, &ValueInfo::name);
    if (used != model.inputs.end()) return model.function.inputs[used - model.inputs.begin()];
    const auto pruned = std::ranges::find(model.pruned, name, [](const auto& input) { return input.info.name; });
    require(pruned != model.pruned.end(), "there is no input '{}' to pool by; the model takes {}", name,
            list_inputs(model.inputs));
    const int variable = pruned->variable;
    model.function.inputs.insert(model.function.inputs.begin() + std::ssize(model.inputs), variable);
    model.inputs.push_back(pruned->info);
    model.pruned.erase(pruned);
    return variable;
}

/// Booleans [rows, tokens, 1], from a mask that may have further axes of size 1.
Value kept_tokens(const TokenMask& mask, Value input, Value states) {
    const Shape shape{states.size(0), states.size(1), 1};
    require(input.rank() >= 2 && input.size(0) == shape[0] && input.shape().numel() == shape.numel(),
            "the mask '{}' has shape {}, but the hidden states have {}; to pool every token, add ':all'", mask.input,
            input.shape(), states.shape());
    const Value values = op::widened(op::reshape(input, shape));
    const Value is_equal = op::binary(Function::equal, values, op::scalar_like(values, mask.value));
    return mask.keeps_equal ? is_equal : op::invert(is_equal);
}

Value mean_of_tokens(Value states, Value is_kept) {
    if (!is_kept) return op::mean(states, {1}, false);
    const Value sum = op::reduce(Function::add, op::where(is_kept, states, op::scalar_like(states, 0)), {1}, false);
    const Value count = op::reduce(Function::add, op::cast(is_kept, states.dtype()), {1}, false);
    return sum / op::clamp(count, 1, INFINITY);
}

/// Padding may come first. A row of nothing else gives its first.
Value first_token(Value states, Value is_kept) {
    if (!is_kept) return op::squeeze(op::slice(states, 1, 0, 1), 1);
    const Value positions = op::unsqueeze(op::arange(states.builder(), states.size(1)), 1);
    const Value end = op::scalar_like(positions, static_cast<double>(states.size(1)));
    const Value first = op::reduce(Function::min, op::where(is_kept, positions, end), {1});
    const Value index = op::expand(op::binary(Function::remainder, first, end), {states.size(0), 1, states.size(2)});
    return op::squeeze(op::gather_elements(states, index, 1), 1);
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
    std::function<Value(Value output, Value mask)> apply;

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

void require_suitable(const onnx::Imported& model, const Change& change) {
    require(std::ranges::any_of(model.outputs, [&](const ValueInfo& output) { return change.may_suit(output); }),
            "{} needs {}, but '{}' is {}", change.label, change.needs, model.outputs[0].name,
            describe(model.outputs[0]));
}

void append(onnx::Imported& model, const Change& change, int mask) {
    ir::Function& function = model.function;
    ir::Function::Node node{change.label, function.outputs, {}, ir::Op{change}};
    node.inputs.push_back(mask);
    for (int& output : function.outputs) output = function.variable_count++;
    node.outputs = function.outputs;
    function.nodes.push_back(std::move(node));
}

void append_pooling(onnx::Imported& model, std::string_view pool) {
    const size_t colon = pool.find(':');
    const std::string_view kind = pool.substr(0, colon);
    require(kind == "cls" || kind == "mean", "pool must be cls or mean, not '{}'", kind);
    Change pooling{fmt::format("{} pooling", kind), "an output of floats [rows, tokens, features]",
                   [](size_t rank) { return rank == 3; }};
    require_suitable(model, pooling);

    const bool is_told = colon != std::string_view::npos;
    const auto mask = is_told ? parse_token_mask(pool.substr(colon + 1)) : find_token_mask(model, kind);
    pooling.apply = [mask, is_told, is_mean = kind == "mean"](Value states, Value input) {
        if (is_mean) return mean_of_tokens(states, mask ? kept_tokens(*mask, input, states) : Value{});
        // A mask of another length is about other tokens: the model has put a class token before them, say.
        const bool applies = mask && (is_told || input.size(-1) == states.size(1));
        return first_token(states, applies ? kept_tokens(*mask, input, states) : Value{});
    };
    append(model, pooling, mask ? input_variable(model, mask->input) : ir::absent);
    for (ValueInfo& output : model.outputs) {
        if (output.shape && pooling.may_suit(output)) output.shape->erase(output.shape->begin() + 1);
    }
}

}  // namespace

void append_embedding(onnx::Imported& model, std::string_view pool, bool normalize) {
    if (!pool.empty()) append_pooling(model, pool);
    if (!normalize) return;
    const Change scaling{"normalizing", "an output of floats [rows, features]", [](size_t rank) { return rank >= 2; },
                         [](Value x, Value) { return unit_vectors(x); }};
    require_suitable(model, scaling);
    append(model, scaling, ir::absent);
    std::ranges::fill(model.score_kinds, ScoreKind::logits);
}

}  // namespace muster::tasks
