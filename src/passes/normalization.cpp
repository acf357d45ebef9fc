#include "ops/layers.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// The axis, if the value is a mean along exactly one.
std::optional<int64_t> mean_axis(Value value) {
    const auto* reduce = made_by<op::Reduce>(value);
    return reduce != nullptr && reduce->mean && reduce->axes.rank() == 1 ? std::optional(reduce->axes[0])
                                                                         : std::nullopt;
}

/// The x for which the value is x - mean(x) along the axis.
Value before_centring(Value value, int64_t axis) {
    const Value mean = argument_of(value, Function::sub, 1);
    return mean_axis(mean) == axis && input_of(mean) == input_of(value) ? input_of(value) : Value{};
}

Value radicand_of(Value root) { return exponent_of(root) == 0.5 ? input_of(root) : argument_of(root, Function::sqrt); }

/// Matches x / sqrt(mean(x * x) + epsilon), where x may be centred.
Value normalized(Value numerator, Value denominator) {
    const auto [variance, epsilon] = split_offset(radicand_of(denominator));
    const auto axis = mean_axis(variance);
    if (!axis) return {};
    const Value squared = argument_of(input_of(variance), Function::mul, 0);
    if (!squared || squared != input_of(input_of(variance), 1)) return {};

    // Some exporters subtract the mean twice over, once for each use.
    const Value x = before_centring(numerator, *axis);
    if (x && x == before_centring(squared, *axis)) {
        return op::transpose(op::layer_norm(op::transpose(x, *axis, -1), -1, {}, {}, epsilon.value), *axis, -1);
    }
    if (numerator != squared) return {};
    return op::transpose(op::rms_norm(op::transpose(numerator, *axis, -1), -1, {}, epsilon.value), *axis, -1);
}

/// Matches s - log(sum(exp(s))), where s is x - max(x). The primitive keeps logarithms that are near zero.
Value log_probabilities(Value shifted, Value logarithm) {
    const Value largest = argument_of(shifted, Function::sub, 1);
    const Value sum = argument_of(logarithm, Function::log);
    const auto* highest = made_by<op::Reduce>(largest);
    const auto* total = made_by<op::Reduce>(sum);
    const bool fits = highest != nullptr && total != nullptr && highest->combine == Function::max &&
                      total->combine == Function::add && !total->mean && total->axes.rank() == 1 &&
                      total->axes == highest->axes && input_of(largest) == input_of(shifted) &&
                      argument_of(input_of(sum), Function::exp) == shifted;
    return fits ? op::log_softmax(input_of(shifted), total->axes[0]) : Value{};
}

}  // namespace

Value recognize_normalization(Graph& /*graph*/, Value value) {
    if (argument_of(value, Function::sub)) return log_probabilities(input_of(value, 0), input_of(value, 1));
    if (argument_of(value, Function::div)) return normalized(input_of(value, 0), input_of(value, 1));
    for (const size_t side : {1, 0}) {
        const Value reciprocal = argument_of(value, Function::mul, side);
        if (scalar_of(argument_of(reciprocal, Function::div)) != 1.0 ||
            reciprocal.rank() != input_of(reciprocal, 1).rank())
            continue;
        if (const Value result = normalized(input_of(value, 1 - side), input_of(reciprocal, 1))) return result;
    }
    return {};
}

}  // namespace muster::passes
