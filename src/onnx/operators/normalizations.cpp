// Statistics are always gathered in f32 or better, so stash_type decides only the type of those that are outputs.

#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace normalization_topic {
namespace {

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }

struct Moments {
    Moments(Value x, const Shape& axes) : average(mean(widened(x), axes)) {
        const Value deviation = widened(x) - average;
        variance = mean(deviation * deviation, axes);
    }

    Value average;
    Value variance;
};

Values batch_normalization(const Call& call) {
    if (!call.flag("spatial", true)) {  // each element of a row has statistics of its own
        const Value rows = batch_norm(flatten(call[0], 1), flatten(call[3]), flatten(call[4]), flatten(call[1]),
                                      flatten(call[2]), epsilon_of(call));
        return {reshape(rows, call[0].shape())};
    }
    const Value x = call[0].rank() == 1 ? unsqueeze(call[0], 1) : call[0];
    const auto normalized = [&](Value average, Value variance) {
        return reshape(batch_norm(x, average, variance, call[1], call[2], epsilon_of(call)), call[0].shape());
    };
    if (!call.flag("training_mode")) return {normalized(call[3], call[4])};

    Shape axes = axes_from(2, x.rank());
    axes.insert(0, 0);
    const Moments batch(x, axes);
    const double momentum = call.real("momentum", 0.9F);
    const auto updated = [&](Value running, Value current) {
        const Value kept = widened(running) * momentum;
        return cast(kept + cast(flatten(current), kept.dtype()) * (1 - momentum), running.dtype());
    };
    return {normalized(flatten(batch.average), flatten(batch.variance)), updated(call[3], batch.average),
            updated(call[4], batch.variance)};
}

Value instance_normalization(const Call& call) {
    return group_norm(call[0], std::max<int64_t>(call[0].size(1), 1), call[1], call[2], epsilon_of(call));
}

Value group_normalization(const Call& call) {
    const int64_t groups = call.integer("num_groups");
    // Before operator set 21, scale and bias had one value per group.
    const auto for_channels = [&](Value values) {
        if (groups <= 0 || call.opset >= 21 || values.shape() != Shape{groups}) return values;
        return flatten(expand(unsqueeze(values, 1), {groups, call[0].size(1) / groups}));
    };
    return group_norm(call[0], groups, for_channels(call[1]), for_channels(call[2]), epsilon_of(call));
}

Values layer_normalization(const Call& call) {
    const int axis = normalize_axis(call.integer("axis", -1), call[0].rank());
    const Value result = layer_norm(call[0], axis, call[1], call[2], epsilon_of(call));
    if (!call.wants(1) && !call.wants(2)) return {result};

    const Moments line(call[0], axes_from(axis, call[0].rank()));
    const Value inverse = scalar_like(line.variance, 1) / unary(Function::sqrt, line.variance + epsilon_of(call));
    const DType stash = to_dtype(call.integer("stash_type", 1));
    return {result, cast(line.average, stash), cast(inverse, stash)};
}

Values rms_normalization(const Call& call) {
    const Value x = widened(call[0]);
    const int axis = normalize_axis(call.integer("axis", -1), x.rank());
    const Value result = cast(rms_norm(x, axis, call[1], epsilon_of(call)), call[1].dtype());
    if (!call.wants(1)) return {result};
    return {result,
            scalar_like(x, 1) / unary(Function::sqrt, mean(x * x, axes_from(axis, x.rank())) + epsilon_of(call))};
}

Value lp_normalization(const Call& call) {
    const Value x = widened(call[0]);
    const Shape axes{call.integer("axis", -1)};
    const Value norm = call.integer("p", 2) == 1 ? reduce(Function::add, unary(Function::abs, x), axes)
                                                 : unary(Function::sqrt, reduce(Function::add, x * x, axes));
    const Value is_zero = binary(Function::equal, norm, scalar_like(x, 0));
    return cast(x / where(is_zero, scalar_like(x, 1), norm), call[0].dtype());
}

Value mean_variance_normalization(const Call& call) {
    // The two flags are from before operator set 9.
    const Ints axes = call.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
    const Moments moments(call[0], Shape(call.attributes.integers("axes", axes)));
    if (!call.flag("normalize_variance", true)) return cast(widened(call[0]) - moments.average, call[0].dtype());
    const Value deviation = unary(Function::sqrt, moments.variance) + call.real("epsilon", 1e-9);
    return cast((widened(call[0]) - moments.average) / deviation, call[0].dtype());
}

Value local_response_normalization(const Call& call) {
    const Value x = widened(call[0]);
    const int64_t size = call.integer("size");
    require(size > 0, "size must be positive, not {}", size);
    // The mean square over neighbouring channels is a pool, with the channels taken for the rows of an image.
    const Value squares = reshape(x * x, {x.size(0), 1, x.size(1), sizes_from(2, x).numel()});
    const op::Window window{{.size = size, .pad_begin = (size - 1) / 2, .pad_end = size / 2}, {}};
    const Value energy = reshape(pool(op::Pooling::average_with_padding, squares, window), x.shape());
    const Value base = energy * call.real("alpha", 1e-4F) + call.real("bias", 1);
    return cast(x / binary(Function::pow, base, scalar_like(x, call.real("beta", 0.75))), call[0].dtype());
}

constexpr Operator rows[] = {
    {"BatchNormalization", {5, 5, 3}, batch_normalization, "epsilon is_test=1 momentum spatial training_mode"},
    {"GroupNormalization", {3}, group_normalization, "epsilon num_groups stash_type"},
    {"InstanceNormalization", {3}, instance_normalization, "epsilon"},
    {"LayerNormalization", {2, 3, 3}, layer_normalization, "axis epsilon stash_type=TYPE"},
    {"LpNormalization", {}, lp_normalization, "axis p=1|2"},
    {"LRN", {}, local_response_normalization, "alpha beta bias size"},
    {"MeanVarianceNormalization", {}, mean_variance_normalization, "across_channels axes epsilon normalize_variance"},
    {"RMSNormalization", {2}, rms_normalization, "axis epsilon stash_type"},
    // ONNX Runtime's name for it, which its tools write in this domain.
    {"SimplifiedLayerNormalization", {2, 2, 2}, rms_normalization, "axis epsilon stash_type"},
};

}  // namespace
}  // namespace normalization_topic

Operators normalization_operators() { return normalization_topic::rows; }

}  // namespace muster::onnx
