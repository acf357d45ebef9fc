// RNN, GRU and LSTM. One matmul takes the inputs of all steps; the primitive does what is left, which is serial.

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "onnx/operators/quantization.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace recurrent_topic {
namespace {

using Cell = op::Recurrent::Cell;

enum RecurrentInput : std::uint8_t { data, weights, recurrence, biases, lengths, first_hidden, first_cell, peepholes };

/// Turns the first `counts[row]` steps of each row round. A count beyond the steps is an error.
Value reversed_within(Value x, Value counts, int64_t time_axis, int64_t batch_axis) {
    require(counts.shape() == Shape{x.size(batch_axis)}, "there are {} lengths for {} rows", counts.shape().numel(),
            x.size(batch_axis));
    Shape along = Shape::filled(x.rank(), 1);
    along[batch_axis] = x.size(batch_axis);
    const Value count = reshape(checked_counts(counts, x.size(time_axis)), along);
    const Value step = positions_along(x, time_axis);
    return gather_elements(x, expand(where(less(step, count), count - step - 1, step), x.shape()), time_axis);
}

Value reverse_sequence(const Call& call) {
    const int64_t time_axis = call.integer("time_axis", 0);
    const int64_t batch_axis = call.integer("batch_axis", 1);
    require(time_axis != batch_axis && call[0].rank() >= 2, "needs one axis for time and another for the batch");
    return reversed_within(call[0], call[1], time_axis, batch_axis);
}

/// Those of all directions, in order. The lists of constants hold values only for the functions that take them.
std::vector<op::Formula> activations_of(const Call& call) {
    std::vector<double> alphas = call.attributes.reals("activation_alpha", std::vector<double>());
    std::vector<double> betas = call.attributes.reals("activation_beta", std::vector<double>());
    const auto next = [](std::vector<double>& constants, double fallback) {
        if (constants.empty()) return fallback;
        const double value = constants.front();
        constants.erase(constants.begin());
        return value;
    };
    std::string names = call.attributes.text("activations", "");
    for (char& letter : names) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    std::vector<op::Formula> formulas;
    for (const std::string_view name : split(names, ',')) {
        if (name == "sigmoid") formulas.push_back({Function::sigmoid});
        if (name == "tanh") formulas.push_back({Function::tanh});
        if (name == "softplus") formulas.push_back({Function::softplus});
        if (name == "relu") formulas.push_back({Function::clamp, 0, INFINITY});
        if (name == "elu") formulas.push_back({Function::elu, next(alphas, 1)});
        if (name == "leakyrelu") formulas.push_back({Function::leaky_relu, next(alphas, 0.01F)});
        if (name == "hardsigmoid") formulas.push_back({Function::hard_sigmoid, next(alphas, 0.2F), next(betas, 0.5)});
    }
    return formulas;
}

/// Tensors are [direction, step, row, feature] here, and a direction that goes backwards has its steps turned round.
class Layer {
public:
    Layer(const Call& call, Cell cell)
        : call_(call),
          direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
          directions_(direction_ == 2 ? 2 : 1),
          options_{.cell = cell, .clip = call.real("clip", INFINITY), .is_coupled = call.flag("input_forget")} {
        require(call[data].rank() == 3, "input must have 3 axes, not shape {}", call[data].shape());
        x_ = from_layout(widened(call[data]));
        units_ = call.integer("hidden_size", call[recurrence].size(-1));
        require(units_ >= 0 && units_ <= INT32_MAX, "hidden_size cannot be {}", units_);
    }

    Values lower() const {
        Values firsts{first_state(first_hidden)};
        if (options_.cell == Cell::lstm) firsts.push_back(first_state(first_cell));
        const Value first = concat(firsts, -1);
        const Value states = all_states(first);

        Value hidden = slice(states, -1, 0, units_);
        Value last = x_.size(0) > 0 ? squeeze(slice(states, 1, x_.size(0) - 1, 1), 1)
                                    : full(call_.builder, first.shape(), 0, first.dtype());
        if (call_[lengths] && x_.size(0) > 0) {
            // As in ONNX Runtime, all beyond a row's length is zero, and so is the last state of an empty row.
            const Value count = reshape(checked_counts(call_[lengths], x_.size(0)), {1, 1, x_.size(1), 1});
            const Value zero = scalar_like(states, 0);
            const Value ends = gather_elements(states, expand(relu(count - 1), unsqueeze(first, 1).shape()), 1);
            last = squeeze(where(greater(count, 0), ends, zero), 1);
            hidden = where(less(positions_along(hidden, 1), count), hidden, zero);
        }
        Values results{permute(oriented(hidden), call_.flag("layout") ? Shape{2, 1, 0, 3} : Shape{1, 0, 2, 3})};
        for (int64_t part = 0; part < options_.parts(); ++part)
            results.push_back(from_layout(slice(last, -1, part * units_, units_)));
        for (Value& result : results) result = cast(result, call_[data].dtype());
        return results;
    }

private:
    Value from_layout(Value x) const { return call_.flag("layout") ? transpose(x, 0, 1) : x; }

    Value checked(Value x, const char* what, const Shape& shape) const {
        require(!x || x.shape() == shape, "{} must have shape {}, not {}", what, shape, x ? x.shape() : Shape{});
        return widened(x);
    }

    Value first_state(RecurrentInput input) const {
        const Value zeros = full(call_.builder, {directions_, x_.size(1), units_}, 0, x_.dtype());
        return call_[input] ? from_layout(checked(call_[input], "a first state", from_layout(zeros).shape())) : zeros;
    }

    /// Its own inverse.
    Value oriented(Value all) const {
        if (direction_ == 0) return all;
        const Value second = slice(all, 0, directions_ - 1, 1);
        const Value turned = call_[lengths] ? reversed_within(second, call_[lengths], 1, 2) : flip(second, 1);
        return directions_ == 1 ? turned : op::concat({slice(all, 0, 0, 1), turned}, 0);
    }

    op::Recurrent options_for(int64_t direction) const {
        const std::vector<op::Formula> formulas = activations_of(call_);
        if (formulas.empty()) return options_;
        const int64_t each = options_.cell == Cell::simple ? 1 : options_.gates() - 1;
        require(std::ssize(formulas) == directions_ * each || (each == 1 && formulas.size() == 2),
                "there are {} activations, not {}", formulas.size(), directions_ * each);
        op::Recurrent options = options_;
        options.gate = formulas[direction * each];
        options.candidate = formulas[direction * each + std::min<int64_t>(each - 1, 1)];
        options.output = formulas[direction * each + each - 1];
        return options;
    }

    Value all_states(Value first) const {
        const int64_t width = options_.gates() * units_;
        const Value w = transpose(checked(call_[weights], "W", {directions_, width, x_.size(2)}));
        const Value r = transpose(checked(call_[recurrence], "R", {directions_, width, units_}));
        Value extra = checked(call_[peepholes], "P", {directions_, 3 * units_});
        const Value x = oriented(expand(unsqueeze(x_, 0), {directions_, x_.size(0), x_.size(1), x_.size(2)}));
        Value sums = matmul(flatten(x, 1, 2), w);
        if (const Value both = checked(call_[biases], "B", {directions_, 2 * width})) {
            const int64_t early = options_.cell == Cell::gru_late_reset ? 2 * units_ : width;
            if (options_.cell == Cell::gru_late_reset) extra = slice(both, 1, width + early, units_);
            const Value bias = slice(both, 1, 0, width) + pad(slice(both, 1, width, early), {0, 0}, {0, width - early});
            sums = sums + unsqueeze(bias, 1);
        }
        const Values inputs{reshape(sums, {directions_, x_.size(0), x_.size(1), width}), r, first, extra};
        const op::Recurrent first_options = options_for(0);
        const op::Recurrent last_options = options_for(directions_ - 1);
        if (first_options.fields() == last_options.fields()) return emit(first_options, inputs);

        Values states;
        for (int64_t direction = 0; direction < directions_; ++direction) {
            Values own = inputs;
            for (Value& input : own) input = input ? slice(input, 0, direction, 1) : input;
            states.push_back(emit(options_for(direction), own));
        }
        return concat(states, 0);
    }

    const Call& call_;
    int direction_;
    int64_t directions_;
    op::Recurrent options_;
    Value x_;
    int64_t units_;
};

Values rnn(const Call& call) { return Layer(call, Cell::simple).lower(); }
Values lstm(const Call& call) { return Layer(call, Cell::lstm).lower(); }

Values gru(const Call& call) {
    return Layer(call, call.flag("linear_before_reset") ? Cell::gru_late_reset : Cell::gru).lower();
}

/// ONNX Runtime also rounds the activations to 8 bits, in groups of rows that depend on its number of threads.
Values quantized_lstm(const Call& call) {
    Values inputs;
    for (size_t input = data; input <= peepholes; ++input) inputs.push_back(call[input]);
    for (const size_t input : {weights, recurrence}) {
        const auto per_column = [&](Value parameter) { return reshape(parameter, {parameter.size(0), 1, -1}); };
        const size_t scale = peepholes + 2 * input - 1;
        inputs[input] = transpose(dequantized(call[input], per_column(call[scale]), per_column(call[scale + 1])));
    }
    return lower_as("LSTM", call, inputs);
}

#define RECURRENT_ATTRIBUTES                                                                                     \
    "activation_alpha activation_beta clip direction=forward|reverse|bidirectional hidden_size output_sequence " \
    "activations=Sigmoid|Tanh|Relu|LeakyRelu|HardSigmoid|Elu|Softplus|sigmoid|tanh|relu|"                        \
    "leakyrelu|hardsigmoid|elu|softplus"

constexpr Operator rows[] = {
    {"GRU", {3, 6, 2}, gru, RECURRENT_ATTRIBUTES " layout linear_before_reset"},
    {"LSTM", {3, 8, 3}, lstm, RECURRENT_ATTRIBUTES " input_forget layout"},
    {"RNN", {3, 6, 2}, rnn, RECURRENT_ATTRIBUTES " layout"},
    {"ReverseSequence", {2}, reverse_sequence, "batch_axis=0|1 time_axis=0|1"},
};

constexpr Operator microsoft_rows[] = {
    {"DynamicQuantizeLSTM", {12, 12, 3, 8}, quantized_lstm, RECURRENT_ATTRIBUTES " input_forget"},
};

#undef RECURRENT_ATTRIBUTES

}  // namespace
}  // namespace recurrent_topic

Operators recurrent_operators() { return recurrent_topic::rows; }
Operators microsoft_recurrent_operators() { return recurrent_topic::microsoft_rows; }

}  // namespace muster::onnx
