// Operators that view, cut and join tensors.

#include <algorithm>

#include "onnx/operators/common.hpp"

namespace muster::onnx {
namespace shape_topic {
namespace {

Ints required_list(const Call& call, std::string_view name, size_t input) {
    std::optional<Ints> list = call.list(name, input);
    if (!list) fail(ErrorCode::invalid_argument, "'{}' is missing", name);
    return std::move(*list);
}

/// Makes the axes non-negative, and checks that none repeats.
Shape distinct_axes(const Ints& given, int rank) {
    Shape axes;
    for (const int64_t axis : given) {
        const int normal = normalize_axis(axis, rank);
        require(std::ranges::find(axes, normal) == axes.end(), "axis {} is given twice", normal);
        axes.push_back(normal);
    }
    return axes;
}

Value reshape_to(const Call& call) {
    Shape shape(required_list(call, "shape", 1));
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = call[0].size(axis);
    }
    return reshape(call[0], shape);
}

Value flatten_to_matrix(const Call& call) {
    const Value x = call[0];
    const int64_t axis = call.integer("axis", 1);
    const int split = axis == x.rank() ? x.rank() : normalize_axis(axis, x.rank());
    return reshape(x, {x.shape().sub(0, split).numel(), sizes_from(split, x).numel()});
}

Value squeeze_axes(const Call& call) {
    const Value x = call[0];
    const Shape axes = distinct_axes(call.list("axes", 1).value_or(Ints{}), x.rank());
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
        const bool goes = axes.empty() ? x.size(axis) == 1 : std::ranges::find(axes, axis) != axes.end();
        require(!goes || x.size(axis) == 1, "axis {} of {} does not have size 1", axis, x.shape());
        if (!goes) shape.push_back(x.size(axis));
    }
    return reshape(x, shape);
}

Value unsqueeze_axes(const Call& call) {
    const Ints given = required_list(call, "axes", 1);
    Shape shape = call[0].shape();
    Shape axes = distinct_axes(given, shape.rank() + Shape(given).rank());
    std::ranges::sort(axes);
    for (const int64_t axis : axes) shape.insert(static_cast<int>(axis), 1);
    return reshape(call[0], shape);
}

Value transpose_axes(const Call& call) {
    if (call.attributes.has("perm")) return permute(call[0], Shape(call.attributes.integers("perm")));
    Shape axes = identity_axes(call[0].rank());
    std::ranges::reverse(axes);
    return permute(call[0], axes);
}

Value expand_to(const Call& call) {
    return expand(call[0], broadcast_shapes(call[0].shape(), Shape(call[1].read_integers())));
}

Value tile(const Call& call) {
    Value x = call[0];
    const Shape repeats(call[1].read_integers());
    require(repeats.rank() == x.rank(), "repeats {} do not suit shape {}", repeats, x.shape());
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
        if (repeats[axis] == 1) continue;
        Shape copies = x.shape();
        copies.insert(axis, repeats[axis]);
        x = flatten(expand(unsqueeze(x, axis), copies), axis, axis + 1);
    }
    return x;
}

/// How a Slice goes along one axis. Its bounds may be numbers or tensors; they count from the end if negative, and are
/// then moved inside the axis.
struct SliceAxis {
    SliceAxis(Value x, int64_t along, int64_t given_step) : axis(along), size(x.size(along)) {
        require(given_step != 0, "a step is zero");
        step = std::clamp(given_step, -std::max<int64_t>(size, 1), std::max<int64_t>(size, 1));
    }

    int64_t bounded(int64_t position, int64_t lowest) const {
        return std::clamp(position < 0 ? position + size : position, lowest, step > 0 ? size : size - 1);
    }

    Value bounded(Value position, int64_t lowest) const {
        const auto length = static_cast<double>(size);
        return clamp(where(less(position, 0), position + length, position), static_cast<double>(lowest),
                     step > 0 ? length : length - 1);
    }

    /// How far it is from the start to the end, in the direction of the step; negative if it leads away.
    template <class T>
    T distance(T start, T end) const {
        return step > 0 ? bounded(end, 0) - bounded(start, 0) : bounded(start, 0) - bounded(end, -1);
    }

    int64_t count(int64_t distance) const { return ceil_div(std::max<int64_t>(distance, 0), std::abs(step)); }

    int64_t axis;
    int64_t size;
    int64_t step;
};

std::vector<SliceAxis> sliced_axes(const Call& call, int64_t starts, int64_t ends) {
    const std::optional<Ints> given_axes = call.list("axes", 3);
    require(starts <= max_rank, "there are {} starts", starts);
    const Shape axes =
        given_axes ? distinct_axes(*given_axes, call[0].rank()) : identity_axes(static_cast<int>(starts));
    const Ints steps = call.list("steps", 4).value_or(Ints(static_cast<size_t>(starts), 1));
    require(ends == starts && axes.rank() == starts && std::ssize(steps) == starts,
            "there are {} starts, {} ends, {} axes and {} steps", starts, ends, axes.size(), steps.size());
    std::vector<SliceAxis> all;
    for (int i = 0; i < axes.rank(); ++i) all.emplace_back(call[0], axes[i], steps[i]);
    return all;
}

Value item(Value list, int64_t index) { return slice(flatten(cast(list, DType::i64)), 0, index, 1); }

/// A window that moves, as x[i : i + n] does in a loop, needs one plan for each size and not for each place. Where the
/// starts are constant this gives nothing.
Value slice_distances(const Call& call) {
    if (!call[1] || !call[2] || call[1].is_constant() || call[1].shape().numel() == 0 || call[0].shape().numel() == 0)
        return full(call.builder, {0}, 0, DType::i64);
    Values distances;
    for (const SliceAxis& along : sliced_axes(call, call[1].shape().numel(), call[2].shape().numel()))
        distances.push_back(along.distance(item(call[1], std::ssize(distances)), item(call[2], std::ssize(distances))));
    return concat(distances, 0);
}

constexpr Operator slice_measure{"", {}, slice_distances};

/// Absent for a window so large that gathering it would take longer than planning a view, about 0.1 ms.
Value slice_at_any_start(const Call& call) {
    constexpr int64_t most_gathered = 1 << 15;
    const Ints distances = call[5].read_integers();
    const std::vector<SliceAxis> axes = sliced_axes(call, std::ssize(distances), std::ssize(distances));
    Value x = call[0];
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
        const SliceAxis& along = axes[i];
        const int64_t count = along.count(distances[i]);
        if (count == along.size && along.step == 1) continue;
        const Value offsets = arange(call.builder, count) * static_cast<double>(along.step);
        x = gather(x, along.bounded(item(call[1], i), 0) + offsets, along.axis);
        if (x.shape().numel() > most_gathered) return {};
    }
    return x;
}

Value slice_axes(const Call& call) {
    if (const Value window = call[5] && call[5].shape().numel() > 0 ? slice_at_any_start(call) : Value{}) return window;
    const Ints starts = required_list(call, "starts", 1);
    const Ints ends = required_list(call, "ends", 2);
    const std::vector<SliceAxis> axes = sliced_axes(call, std::ssize(starts), std::ssize(ends));
    Value x = call[0];
    for (size_t i = 0; i < axes.size(); ++i) {
        if (axes[i].size == 0) continue;
        const int64_t count = axes[i].count(axes[i].distance(starts[i], ends[i]));
        x = slice(x, axes[i].axis, count == 0 ? 0 : axes[i].bounded(starts[i], 0), count,
                  count <= 1 ? 1 : axes[i].step);
    }
    return x;
}

Values split(const Call& call) {
    const int64_t axis = call.integer("axis", 0);
    const int64_t size = call[0].size(axis);
    const int64_t count = std::ssize(call.wanted);
    Ints sizes = call.list("split", 1).value_or(Ints{});
    if (sizes.empty()) {
        require(call.integer("num_outputs", count) == count, "num_outputs differs from its {} outputs", count);
        require(call.opset >= 18 || size % count == 0, "cannot split {} elements into {} equal parts", size, count);
        const int64_t part = ceil_div(size, count);
        for (int64_t i = 0; i < count; ++i) sizes.push_back(std::clamp<int64_t>(size - i * part, 0, part));
    }
    require(std::ssize(sizes) == count, "there are {} sizes for {} outputs", sizes.size(), count);
    Values parts;
    int64_t start = 0;
    for (const int64_t part : sizes) {
        parts.push_back(slice(call[0], axis, part == 0 ? 0 : start, part));
        start += part;
    }
    require(start == size, "the parts have {} elements together, but the axis has {}", start, size);
    return parts;
}

Value concatenate(const Call& call) {
    // Exporters join an empty vector to anything, as PyTorch allows, and ONNX Runtime any part that adds nothing.
    Values parts(call.inputs.begin(), call.inputs.end());
    std::erase_if(parts,
                  [&](const Value& part) { return part.shape() == Shape{0} || part.size(call.integer("axis")) == 0; });
    const auto has_axes = std::ranges::find_if(call.inputs, [](const Value& part) { return part.shape() != Shape{0}; });
    if (parts.empty()) return has_axes != call.inputs.end() ? *has_axes : call[0];
    return concat(parts, call.integer("axis"));
}

Value pad_axes(const Call& call) {
    const Value x = call[0];
    const Ints pads = required_list(call, "pads", 1);
    const Shape axes = call[3] ? distinct_axes(call[3].read_integers(), x.rank()) : identity_axes(x.rank());
    require(pads.size() == 2 * axes.size(), "there are {} pads for {} axes", pads.size(), axes.size());
    Shape before = Shape::filled(x.rank(), 0);
    Shape after = before;
    for (int i = 0; i < axes.rank(); ++i) {
        before[axes[i]] = pads[i];
        after[axes[i]] = pads[axes.rank() + i];
    }
    const auto mode = static_cast<op::Padding>(call.choice("mode", {"constant", "reflect", "edge", "wrap"}));
    const bool has_fill = call[2] && call[2].shape().numel() != 0;
    if (mode != op::Padding::constant) return crop_and_pad(x, before, after, mode);
    return pad(x, before, after, mode, has_fill ? call[2] : scalar_like(x, call.real("value", 0)));
}

Value center_crop_or_pad(const Call& call) {
    const Value x = call[0];
    const Shape sizes(call[1].read_integers());
    const Shape axes = call.attributes.has("axes") ? distinct_axes(call.attributes.integers("axes"), x.rank())
                                                   : identity_axes(x.rank());
    require(sizes.rank() == axes.rank(), "sizes {} do not suit the axes {}", sizes, axes);
    sizes.numel();  // throws if one is negative or too large
    Shape before = Shape::filled(x.rank(), 0);
    Shape after = before;
    for (int i = 0; i < axes.rank(); ++i) {
        const int64_t growth = sizes[i] - x.size(axes[i]);
        before[axes[i]] = growth / 2;
        after[axes[i]] = growth - growth / 2;
    }
    return pad(x, before, after);
}

constexpr Operator rows[] = {
    {"CenterCropPad", {2}, center_crop_or_pad, "axes"},
    {"Concat", {1, Operator::many}, concatenate, "axis"},
    {"Expand", {2}, expand_to},
    {"Flatten", {}, flatten_to_matrix, "axis"},
    {"Identity", {}, [](const Call& call) { return call[0]; }},
    {"Pad", {1, 4}, pad_axes, "mode=constant|reflect|edge|wrap pads value"},
    {"Reshape", {1, 2}, reshape_to, "allowzero shape"},
    {"Slice", {1, 5}, slice_axes, "starts ends axes", &slice_measure, true},
    {"Split", {1, 2, Operator::many}, split, "axis num_outputs split"},
    {"Squeeze", {1, 2}, squeeze_axes, "axes"},
    {"Tile", {2}, tile},
    {"Transpose", {}, transpose_axes, "perm"},
    {"Unsqueeze", {1, 2}, unsqueeze_axes, "axes"},
};

}  // namespace
}  // namespace shape_topic

Operators shape_operators() { return shape_topic::rows; }

}  // namespace muster::onnx
