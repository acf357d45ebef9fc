#include "cli/input_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <random>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/integers.hpp"
#include "base/text.hpp"
#include "formats/parsing.hpp"

namespace muster::cli {
namespace {

using Shapes = std::map<std::string, Shape>;
using AxisSizes = std::map<std::string, int64_t>;

Shape parse_shape(const Assignment& given) {
    std::string text = lower_case(given.value);
    std::ranges::replace(text, ',', 'x');
    Shape shape;
    if (text.empty()) return shape;
    for (const std::string_view part : split(text, 'x')) {
        const int64_t size = formats::parse_natural(trimmed(part)).value_or(-1);
        require(size >= 0, "--shape for '{}' takes sizes joined by x, such as 1x3x224x224, not '{}'", given.input.name,
                given.value);
        shape.push_back(size);
    }
    return shape;
}

void learn_axis_sizes(const ValueInfo& input, const Shape& shape, AxisSizes& sizes) {
    if (!input.shape) return;
    const std::vector<Dimension>& axes = *input.shape;
    const auto fits = [](const Dimension& axis, int64_t size) { return axis.size.value_or(size) == size; };
    require(std::ranges::equal(axes, shape, fits), "--shape gives '{}' the shape {}, but it is {}", input.name, shape,
            describe(input));
    for (int i = 0; i < shape.rank(); ++i) {
        if (!axes[i].name.empty()) sizes.emplace(axes[i].name, shape[i]);
    }
}

/// The terms of an axis's name: exporters write "past_length + length" for the sum of two others.
std::vector<std::string> terms_of(const Dimension& axis) {
    std::vector<std::string> terms;
    for (const std::string_view term : split(axis.name, '+')) terms.emplace_back(trimmed(term));
    return terms;
}

void add_once(std::vector<std::string>& list, std::string entry) {
    if (std::ranges::count(list, entry) == 0) list.push_back(std::move(entry));
}

/// Nothing if the axis is open, and then `unknown` gets the names that lack a size.
std::optional<int64_t> size_of(const Dimension& axis, const AxisSizes& sizes, std::vector<std::string>& unknown) {
    if (axis.size || axis.name.empty()) return axis.size;
    if (sizes.contains(axis.name)) return sizes.at(axis.name);
    std::optional<int64_t> sum = 0;
    for (const std::string& term : terms_of(axis)) {
        const auto size = sizes.contains(term) ? sizes.at(term) : formats::parse_natural(term);
        if (!size) unknown.push_back(term);
        sum = sum && size && *size <= std::numeric_limits<int64_t>::max() - *sum ? std::optional(*sum + *size)
                                                                                 : std::nullopt;
    }
    return sum;
}

/// Adds the input's shape to `shapes`, or else the options that would settle it to `wanted`.
void work_out_shape(const ValueInfo& input, const AxisSizes& sizes, Shapes& shapes, std::vector<std::string>& wanted) {
    if (!input.shape) return add_once(wanted, fmt::format("--shape {}=<shape>", input.name));
    Shape shape;
    std::vector<std::string> pattern;
    std::vector<std::string> unknown;
    bool has_names = true;
    for (const Dimension& axis : *input.shape) {
        std::optional<int64_t> size = size_of(axis, sizes, unknown);
        if (!size && pattern.empty()) {
            size = 1;
            unknown.clear();
        }
        if (size) shape.push_back(*size);
        has_names &= size || (!axis.name.empty() && !unknown.empty());
        pattern.push_back(size ? std::to_string(*size) : fmt::format("<{}>", axis.name.empty() ? "size" : axis.name));
    }
    if (shape.size() == pattern.size()) {
        shapes[input.name] = shape;
    } else if (has_names) {
        for (const std::string& name : unknown) add_once(wanted, fmt::format("--shape {}=<size>", name));
    } else {
        add_once(wanted, fmt::format("--shape {}={}", input.name, fmt::join(pattern, "x")));
    }
}

/// Takes AXIS=SIZE, unless that names no axis. An input of the same name comes first.
bool learn_axis_size(const std::vector<ValueInfo>& inputs, std::string_view text, AxisSizes& sizes) {
    const size_t equals = text.rfind('=');
    const std::string name(text.substr(0, equals));
    const auto is_named = [&](const Dimension& axis) {
        return axis.name == name || std::ranges::count(terms_of(axis), name) > 0;
    };
    const auto has_axis = [&](const ValueInfo& input) {
        return input.shape && std::ranges::any_of(*input.shape, is_named);
    };
    if (equals == 0 || equals == std::string_view::npos || find_input(inputs, name) != nullptr ||
        std::ranges::none_of(inputs, has_axis))
        return false;
    const int64_t size = formats::parse_natural(trimmed(text.substr(equals + 1))).value_or(-1);
    require(size >= 0, "--shape for the axis '{}' takes one size, not '{}'", name, text.substr(equals + 1));
    require(sizes.emplace(name, size).first->second == size, "--shape gives the axis '{}' two sizes", name);
    return true;
}

Shapes settle_shapes(const std::vector<ValueInfo>& inputs, const std::vector<std::string>& texts) {
    Shapes shapes;
    AxisSizes sizes;
    std::vector<std::string> of_inputs;
    for (const std::string& text : texts) {
        if (!learn_axis_size(inputs, text, sizes)) of_inputs.push_back(text);
    }
    for (const std::string& text : of_inputs) {
        const Assignment given = parse_assignment(inputs, "--shape", text);
        const Shape shape = parse_shape(given);
        learn_axis_sizes(given.input, shape, sizes);
        require(shapes.emplace(given.input.name, shape).second, "--shape is given twice for '{}'", given.input.name);
    }
    std::vector<std::string> wanted;
    for (const ValueInfo& input : inputs) {
        if (!shapes.contains(input.name)) work_out_shape(input, sizes, shapes, wanted);
    }
    require(wanted.empty(), "the model leaves sizes open; give them as {}", fmt::format("{}", fmt::join(wanted, " ")));
    return shapes;
}

Tensor make_up(const ValueInfo& input, const Shape& shape, std::mt19937& random) {
    const DType dtype = input.dtype.value_or(DType::f32);
    const std::string name = lower_case(input.name);
    const auto is_named = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    const bool all_ones = is_named("mask") || dtype == DType::boolean || shape.empty();
    const bool positions = is_integer(dtype) && is_named("position");
    const bool all_zeros = is_integer(dtype) && (is_named("type") || is_named("segment"));

    const auto value_at = [&](int64_t index) -> double {
        if (all_ones) return 1;
        if (all_zeros) return 0;
        if (positions) return static_cast<double>(index % shape[-1]);
        const double fraction = static_cast<double>(random()) * 0x1p-32;
        if (is_float(dtype)) return fraction;
        // Other integers are taken for token ids, and every vocabulary has 0 and 1.
        return fraction * (dtype == DType::u8 ? 256 : 2);
    };
    Tensor tensor = Tensor::empty(dtype, shape, "cpu");
    void* data = tensor.data();
    const int64_t count = shape.numel();
    for (int64_t i = 0; i < count; ++i) store_element(dtype, data, i, value_at(i));
    return tensor;
}

}  // namespace

NamedTensors make_up_inputs(const std::vector<ValueInfo>& inputs, const std::vector<std::string>& shapes) {
    const Shapes settled = settle_shapes(inputs, shapes);
    std::seed_seq seed{1};
    std::mt19937 random(seed);
    NamedTensors tensors;
    for (const ValueInfo& input : inputs) tensors.emplace(input.name, make_up(input, settled.at(input.name), random));
    return tensors;
}

}  // namespace muster::cli
