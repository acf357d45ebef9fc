#include "ops/resize.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace muster::op {
namespace {

using Axis = Resizing::Axis;
using Filter = Resizing::Filter;
using Grid = Resizing::Grid;

/// The tables of an axis are made on the host while planning; this keeps them to about a gigabyte.
constexpr double max_table_entries = 1 << 25;

/// No memory holds more, which is better said before the tables are made.
constexpr double max_result_elements = 0x1p40;

/// Where each element of the result lies among the `length` of the input.
std::vector<double> coordinates(const Resizing& resizing, const Axis& axis, int64_t length) {
    const auto last = static_cast<double>(length - 1);
    const double exact_size = axis.scale * static_cast<double>(length);
    const auto locate = [&](double i) {
        const double half_pixel = (i + 0.5) / axis.scale - 0.5;
        switch (resizing.grid) {
            case Grid::half_pixel: return half_pixel;
            case Grid::half_pixel_symmetric:
                return half_pixel + (last + 1) / 2 * (1 - static_cast<double>(axis.size) / exact_size);
            case Grid::half_pixel_or_first: return axis.size == 1 ? 0 : half_pixel;
            case Grid::cell_centres: return (i + 0.5) / axis.scale;
            case Grid::asymmetric: return i / axis.scale;
            case Grid::align_corners: break;
        }
        if (axis.size == 1) return resizing.outside ? (axis.begin + axis.end) * last / 2 : 0;
        return axis.begin * last + i * (axis.end - axis.begin) * last / static_cast<double>(axis.size - 1);
    };
    std::vector<double> result(axis.size);
    for (int64_t i = 0; i < axis.size; ++i) {
        // A scale such as 1/3 is inexact. What lands within a float's precision of a whole or half position is meant
        // to be on it, and must round as if it were.
        const double position = locate(static_cast<double>(i));
        require(std::abs(position) <= max_elements, "cannot sample an axis at position {}", position);
        const double halves = std::round(2 * position) / 2;
        result[i] = std::abs(position - halves) <= 0x1p-24 * (std::abs(position) + 1) ? halves : position;
    }
    return result;
}

int64_t nearest_index(double position, Resizing::Rounding rounding) {
    using enum Resizing::Rounding;
    const double rounded = rounding == down      ? std::floor(position)
                           : rounding == up      ? std::ceil(position)
                           : rounding == half_up ? std::floor(position + 0.5)
                                                 : std::ceil(position - 0.5);
    return static_cast<int64_t>(rounded);
}

Value pick_nearest(Value x, int axis, const std::vector<double>& positions, Resizing::Rounding rounding) {
    const int64_t last = x.size(axis) - 1;
    Ints indices;
    indices.reserve(positions.size());
    for (const double position : positions)
        indices.push_back(std::clamp<int64_t>(nearest_index(position, rounding), 0, last));
    return gather(x, integers(x.builder(), indices, {std::ssize(indices)}), axis);
}

double filter_weight(const Resizing& resizing, double distance) {
    if (resizing.filter == Filter::linear) return std::max(1 - distance, 0.0);
    // Keys' cubic convolution kernel.
    const double a = resizing.cubic_a;
    if (distance <= 1) return distance == 1 ? 0 : ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/// How far the filter reaches to each side, in elements of the input.
double filter_reach(const Resizing& resizing, const Axis& axis) {
    const double radius = resizing.filter == Filter::cubic ? 2 : 1;
    return resizing.antialias && resizing.filter != Filter::nearest ? radius / std::min(axis.scale, 1.0) : radius;
}

Value interpolate_axis(Value x, const Resizing& resizing, const Axis& axis, const std::vector<double>& positions) {
    const int64_t length = x.size(axis.axis);
    const auto reach = static_cast<int64_t>(std::ceil(filter_reach(resizing, axis)));
    const double squeeze_by = resizing.antialias ? std::min(axis.scale, 1.0) : 1;
    Ints indices;
    std::vector<double> weights;
    for (const double position : positions) {
        const auto left = static_cast<int64_t>(std::floor(position));
        double sum = 0;
        for (int64_t tap = left - reach + 1; tap <= left + reach; ++tap) {
            indices.push_back(std::clamp<int64_t>(tap, 0, length - 1));
            const bool is_dropped = resizing.exclude_outside && indices.back() != tap;
            const double distance = std::abs(static_cast<double>(tap) - position) * squeeze_by;
            sum += weights.emplace_back(is_dropped ? 0 : filter_weight(resizing, distance));
        }
        for (double& weight : std::span(weights).last(2 * reach)) weight = sum == 0 ? 0 : weight / sum;
    }
    return resample(x, axis.axis, 2 * reach, indices, weights);
}

Value resize_axis(Value x, const Resizing& resizing, const Axis& axis, Value& is_outside) {
    const int along = normalize_axis(axis.axis, x.rank());
    const int64_t length = x.size(along);
    require(axis.size >= 0, "cannot resize an axis to size {}", axis.size);
    if (axis.size == 0) return slice(x, along, 0, 0);
    if (axis.size == length && axis.scale == 1 && axis.begin == 0 && axis.end == 1) return x;
    require(length > 0, "cannot resize an empty axis to size {}", axis.size);
    require(axis.scale > 0 && std::isfinite(axis.scale), "a scale must be positive, not {}", axis.scale);
    require(static_cast<double>(axis.size) * 2 * filter_reach(resizing, axis) <= max_table_entries,
            "an axis of size {} is too long to resize to {}", length, axis.size);

    const std::vector<double> positions = coordinates(resizing, axis, length);
    if (resizing.outside) {
        Ints flags;
        for (const double at : positions) flags.push_back(at < 0 || at > static_cast<double>(length - 1) ? 1 : 0);
        Shape shape = Shape::filled(x.rank(), 1);
        shape[along] = axis.size;
        const Value here = integers(x.builder(), flags, shape, DType::boolean);
        is_outside = is_outside ? binary(Function::bit_or, is_outside, here) : here;
    }
    return resizing.filter == Filter::nearest ? pick_nearest(x, along, positions, resizing.rounding)
                                              : interpolate_axis(x, resizing, axis, positions);
}

void check_result_size(Value x, const Resizing& resizing) {
    Shape result = x.shape();
    for (const Axis& axis : resizing.axes) result[normalize_axis(axis.axis, x.rank())] = axis.size;
    double elements = 1;
    for (const int64_t size : result) elements *= static_cast<double>(size);
    require(elements <= max_result_elements, "cannot resize {} to {}, which has too many elements", x.shape(), result);
}

}  // namespace

Value resize(Value x, const Resizing& resizing) {
    const DType dtype = x.dtype();
    const bool interpolates = resizing.filter != Filter::nearest;
    require(!interpolates || dtype != DType::boolean, "bool input can only be resized to the nearest element");
    check_result_size(x, resizing);
    if (interpolates) x = is_float(dtype) ? widened(x) : cast(x, size_of(dtype) <= 2 ? DType::f32 : DType::f64);

    // Shrinking first keeps what lies between small. Among equals the innermost axis, the slowest, goes first.
    std::vector<Axis> axes(resizing.axes.rbegin(), resizing.axes.rend());
    std::ranges::stable_partition(axes, [](const Axis& axis) { return axis.scale < 1; });
    Value is_outside;
    for (const Axis& axis : axes) x = resize_axis(x, resizing, axis, is_outside);
    if (is_outside) x = where(is_outside, scalar_like(x, resizing.outside.value_or(0)), x);

    if (interpolates && is_integer(dtype)) {
        // A cubic filter overshoots, which must not wrap around.
        const int bits = 8 * static_cast<int>(size_of(dtype)) - (is_unsigned(dtype) ? 0 : 1);
        const double limit = std::ldexp(1.0, bits);
        x = clamp(unary(Function::round, x), is_unsigned(dtype) ? 0 : -limit, limit - 1);
    }
    return cast(x, dtype);
}

}  // namespace muster::op
