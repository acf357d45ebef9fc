#include <cmath>
#include <limits>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace normalization_topic {
namespace {

/// Weights and statistics have the input's dtype, or f32 beside half floats.
void check_dtypes(Value input, std::initializer_list<Value> parameters) {
    require_float(input);
    for (const Value& parameter : parameters) {
        if (!parameter || (is_half_float(input.dtype()) && parameter.dtype() == DType::f32)) continue;
        require_one_dtype(std::array{&input.type(), &parameter.type()});
    }
}

/// The first of the axes that are normalised.
int first_axis_of(Value input, const std::optional<Ints>& normalized_shape, Value weight, Value bias) {
    check_dtypes(input, {weight, bias});
    const Shape row = normalized_shape ? Shape(*normalized_shape) : Shape{input.size(-1)};
    const int first = input.rank() - row.rank();
    require(!row.empty() && first >= 0 && input.shape().sub(first, input.rank()) == row,
            "normalized_shape {} is not the end of the input's shape, {}", row, input.shape());
    for (const Value& affine : {weight, bias}) {
        if (affine) require(affine.shape() == row, "weight and bias must have shape {}, not {}", row, affine.shape());
    }
    return first;
}

Value by_layer(Value input, const std::optional<Ints>& normalized_shape, Value weight, Value bias, double eps) {
    return layer_norm(input, first_axis_of(input, normalized_shape, weight, bias), weight, bias, eps);
}

Value by_root_mean_square(Value input, const std::optional<Ints>& normalized_shape, Value weight,
                          std::optional<double> eps) {
    const double smallest =
        input.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
    return rms_norm(input, first_axis_of(input, normalized_shape, weight, {}), weight, eps.value_or(smallest));
}

/// How many elements each channel of one item has.
int64_t pixels_of(Value input) {
    require(input.rank() >= 2, "input must be [batch, channels, ...], not shape {}", input.shape());
    return input.shape().sub(2, input.rank()).numel();
}

Value by_group(Value input, int64_t num_groups, Value weight, Value bias, double eps) {
    check_dtypes(input, {weight, bias});
    require(pixels_of(input) > 0 && input.size(1) > 0, "only the batch of shape {} may be empty", input.shape());
    require(input.shape().numel() != num_groups, "each of {} groups needs more than one value, but input has shape {}",
            num_groups, input.shape());
    return group_norm(input, num_groups, weight, bias, eps);
}

/// The mean and the biased variance of [batch, channels, pixels] along some axes.
struct Moments {
    Moments(Value input, const Shape& axes) {
        const Value x = reshape(widened(input), {input.size(0), input.size(1), pixels_of(input)});
        centre = mean(x, axes);
        const Value deviation = x - centre;
        variance = mean(deviation * deviation, axes);
        count = static_cast<double>(x.size(2) * (axes[0] == 0 ? x.size(0) : 1));
    }

    /// The result, and the running statistics moved towards these.
    ResultAndUpdates update(Value result, Value running_mean, Value running_var, double momentum) const {
        const auto moved = [&](Value running, Value observed) {
            const Value before = reshape(per_channel(running, result), {result.size(1)});
            const Value now = mean(observed, {0, 2}, false);
            return cast(cast(before, now.dtype()) * (1 - momentum) + now * momentum, running.dtype());
        };
        if (!running_mean) return {{result}};
        const Values all{result, moved(running_mean, centre), moved(running_var, variance * (count / (count - 1)))};
        return {result.shape().numel() == 0 ? Values{result} : all};
    }

    Value centre;
    Value variance;
    double count;
};

void check_statistics(Value input, Value running_mean, Value running_var, Value weight, Value bias, bool are_needed) {
    check_dtypes(input, {running_mean, running_var, weight, bias});
    pixels_of(input);  // throws for too few axes
    require(input.size(1) > 0 || (!weight && !bias), "input of shape {} has no channels to scale", input.shape());
    require(!are_needed || (running_mean && running_var),
            "running_mean and running_var are needed unless the input's own statistics are used");
    require(!running_mean == !running_var, "give both running_mean and running_var, or neither");
}

ResultAndUpdates by_batch(Value input, Updated running_mean, Updated running_var, Value weight, Value bias,
                          bool training, double momentum, double eps) {
    check_statistics(input, running_mean, running_var, weight, bias, !training);
    require(training ? eps > 0 : eps >= 0, "eps must be positive, not {}", eps);
    if (!training) return {{batch_norm(input, running_mean, running_var, weight, bias, eps)}};
    const Moments moments(input, {0, 2});
    require(moments.count != 1, "each channel needs more than one value, but input has shape {}", input.shape());
    const Value result = batch_norm(input, flatten(moments.centre), flatten(moments.variance), weight, bias, eps);
    return moments.update(result, running_mean, running_var, momentum);
}

ResultAndUpdates by_instance(Value input, Updated running_mean, Updated running_var, Value weight, Value bias,
                             bool use_input_stats, double momentum, double eps) {
    check_statistics(input, running_mean, running_var, weight, bias, !use_input_stats);
    require(input.size(0) > 0 || (!weight && !bias), "input of shape {} has no instances to scale", input.shape());
    if (!use_input_stats) return {{batch_norm(input, running_mean, running_var, weight, bias, eps)}};
    require(pixels_of(input) != 1, "each channel needs more than one value, but input has shape {}", input.shape());
    const Value result = group_norm(input, std::max<int64_t>(input.size(1), 1), weight, bias, eps);
    return running_mean ? Moments(input, {2}).update(result, running_mean, running_var, momentum)
                        : ResultAndUpdates{{result}};
}

Value by_length(Value input, double p, const Ints& dim, double eps) {
    require_float(input);
    require(p > 0, "p must be positive, not {}", p);
    const Value x = widened(input.rank() == 0 ? flatten(input) : input);
    const Shape axes = dim.empty() ? identity_axes(x.rank()) : Shape(dim);
    const auto raised = [](Value base, double exponent) {
        if (exponent == 0.5) return unary(Function::sqrt, base);
        return exponent == 1   ? base
               : exponent == 2 ? base * base
                               : binary(Function::pow, base, scalar_like(base, exponent));
    };
    const Value size = p == 2 ? x : unary(Function::abs, x);
    const Value length =
        std::isinf(p) ? reduce(Function::max, size, axes) : raised(reduce(Function::add, raised(size, p), axes), 1 / p);
    return reshape(cast(x / clamp(length, eps, INFINITY), input.dtype()), input.shape());
}

constexpr std::array entries{
    define<by_layer>("layer_norm(input, normalized_shape=None, weight=None, bias=None, eps=1e-05)"),
    define<by_root_mean_square>("rms_norm(input, normalized_shape=None, weight=None, eps=None)"),
    define<by_group>("group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)"),
    define<by_batch>("batch_norm(input, running_mean=None, running_var=None, weight=None, bias=None, training=False, "
                     "momentum=0.1, eps=1e-05)"),
    define<by_instance>("instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
                        "use_input_stats=True, momentum=0.1, eps=1e-05)"),
    define<by_length>("normalize(input, p=2.0, dim=1, eps=1e-12)"),
};

}  // namespace
}  // namespace normalization_topic

std::span<const Entry> normalization_ops() { return normalization_topic::entries; }

}  // namespace muster::op::named
