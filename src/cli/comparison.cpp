#include "cli/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/elements.hpp"
#include "base/integers.hpp"

namespace muster::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Well above what another order of the same sums gives through a deep network.
double usual_tolerance(DType dtype) { return dtype == DType::bf16 ? 1e-1 : dtype == DType::f16 ? 2e-2 : 1e-3; }

Shape without_leading_ones(const Shape& shape) {
    const auto* const first = std::ranges::find_if(shape, [](int64_t size) { return size != 1; });
    return shape.sub(static_cast<int>(first - shape.begin()), shape.rank());
}

/// Leaves out the huge numbers that stand for infinity in masks.
double root_mean_square(const Tensor& tensor) {
    const DType dtype = tensor.dtype();
    const void* data = tensor.data();
    double sum = 0;
    double count = 0;
    for (int64_t i = 0, end = tensor.numel(); i < end; ++i) {
        const auto value = load_element<double>(dtype, data, i);
        if (!(std::abs(value) < 1e30)) continue;
        sum += value * value;
        ++count;
    }
    return count > 0 ? std::sqrt(sum / count) : 0;
}

double error_of(double got, double wanted, double scale) {
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return 0;
    if (!std::isfinite(got) || !std::isfinite(wanted)) return infinity;
    return std::abs(got - wanted) / (std::abs(wanted) + scale);
}

Ints index_of(int64_t position, const Shape& shape) {
    Ints index(shape.size());
    for (int axis = shape.rank() - 1; axis >= 0 && shape[axis] > 0; position /= shape[axis--])
        index[axis] = position % shape[axis];
    return index;
}

}  // namespace

Comparison::Comparison(std::string value_name, const Tensor& actual, const Tensor& expected,
                       std::optional<double> allowed)
    : name(std::move(value_name)),
      shape(actual.shape()),
      expected_shape(expected.shape()),
      has_same_shape(without_leading_ones(shape) == without_leading_ones(expected_shape)) {
    if (!has_same_shape) return;
    const DType ours = actual.dtype();
    const DType theirs = expected.dtype();
    const bool is_exact = !is_float(ours) && !is_float(theirs);
    tolerance = is_exact ? 0 : allowed.value_or(std::max(usual_tolerance(ours), usual_tolerance(theirs)));
    // All zeros have no scale of their own.
    const double rms = root_mean_square(expected);
    const double scale = rms > 0 ? rms : 1;
    const void* our_data = actual.data();
    const void* their_data = expected.data();
    for (int64_t i = 0, end = shape.numel(); i < end; ++i) {
        const auto a = load_element<double>(ours, our_data, i);
        const auto b = load_element<double>(theirs, their_data, i);
        double off = error_of(a, b, scale);
        // A double cannot tell large integers apart.
        if (is_exact && load_element<int64_t>(ours, our_data, i) != load_element<int64_t>(theirs, their_data, i))
            off = std::max(off, std::numeric_limits<double>::min());
        if (off > tolerance) ++wrong;
        if (off > error) std::tie(error, position, got, wanted) = std::tuple(off, i, a, b);
    }
}

std::string Comparison::in_words() const {
    if (!has_same_shape) return fmt::format("in its shape, which is {} and not {}", shape, expected_shape);
    return fmt::format(
        "in {} of {} elements, most at [{}]: {:.7g} for {:.7g}, off by {:.3g} (error {:.2g}, tolerance {:.2g})", wrong,
        shape.numel(), fmt::join(index_of(position, shape), ", "), got, wanted, std::abs(got - wanted), error,
        tolerance);
}

Json Comparison::as_json() const {
    Json json = {{"name", name},
                 {"agrees", agrees()},
                 {"shape", Ints(shape.begin(), shape.end())},
                 {"expected_shape", Ints(expected_shape.begin(), expected_shape.end())}};
    if (!has_same_shape) return json;
    json.update({{"wrong_elements", wrong}, {"error", error}, {"tolerance", tolerance}});
    if (error > 0) json.update({{"index", index_of(position, shape)}, {"value", got}, {"expected", wanted}});
    return json;
}

std::string value_in_words(const std::string& name, const std::vector<GraphValue>& values) {
    const auto found = std::ranges::find(values, name, [](const GraphValue& value) { return value.info.name; });
    if (found == values.end()) return fmt::format("'{}'", name);
    return fmt::format("'{}' ({}{})", name, found->op, found->node.empty() ? "" : " '" + found->node + "'");
}

double largest_error(const std::vector<Comparison>& comparisons) {
    double largest = 0;
    for (const Comparison& each : comparisons) largest = std::max(largest, each.error);
    return largest;
}

}  // namespace muster::cli
