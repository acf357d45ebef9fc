#include "onnx/operators/common.hpp"

namespace muster::onnx {
namespace loss_topic {
namespace {

/// Of log probabilities [batch, classes, ...] at the targets, with a weight for each class if there are any.
Value negative_log_likelihood(const Call& call, Value logs) {
    require(logs.rank() >= 2, "input must have at least 2 axes, not shape {}", logs.shape());
    Shape expected = logs.shape();
    expected.erase(1);
    require(call[1].shape() == expected, "targets must have shape {}, not {}", expected, call[1].shape());
    require(!call[2] || call[2].shape() == Shape{logs.size(1)}, "needs one weight for each of {} classes",
            logs.size(1));

    const Value given = cast(call[1], DType::i64);
    const Value is_ignored =
        call.attributes.has("ignore_index")
            ? binary(Function::equal, given, int64_scalar(call.builder, call.integer("ignore_index")))
            : full(call.builder, expected, 0, DType::boolean);
    const Value targets = checked_counts(where(is_ignored, scalar_like(given, 0), given), logs.size(1) - 1);
    const Value zero = scalar_like(logs, 0);
    const Value weights = call[2] ? gather(widened(call[2]), targets, 0) : scalar_like(logs, 1);
    const Value losses =
        where(is_ignored, zero, -squeeze(gather_elements(logs, unsqueeze(targets, 1), 1), 1) * weights);

    const auto total = [](Value x) { return reduce(Function::add, x, identity_axes(x.rank()), false); };
    const int reduction = call.choice("reduction", {"mean", "sum", "none"});
    const Value result = reduction == 2 ? losses : total(losses);
    return cast(reduction == 0 ? result / total(where(is_ignored, zero, weights)) : result, call[0].dtype());
}

Values cross_entropy(const Call& call) {
    const Value logs = log_softmax(widened(call[0]), 1);
    return {negative_log_likelihood(call, logs), cast(logs, call[0].dtype())};
}

constexpr std::string_view attributes = "ignore_index reduction=mean|sum|none";

constexpr Operator rows[] = {
    {"NegativeLogLikelihoodLoss",
     {2, 3},
     [](const Call& call) { return negative_log_likelihood(call, widened(call[0])); },
     attributes},
    {"SoftmaxCrossEntropyLoss", {2, 3, 2}, cross_entropy, attributes},
};

}  // namespace
}  // namespace loss_topic

Operators loss_operators() { return loss_topic::rows; }

}  // namespace muster::onnx
