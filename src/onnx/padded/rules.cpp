// How each operator takes padded values. A rule gives the outputs at the greatest length. The tail of a growing axis
// may hold anything, NaN too, so it must be filled wherever it could reach what counts.

#include <algorithm>

#include "onnx/operators/common.hpp"
#include "onnx/padded/site.hpp"

namespace muster::onnx::padded {
namespace {

using ir::Variable;
using ir::Variables;

/// `low` has the outputs at the least length, for their shapes.
using Rule = Variables (*)(const Site& site, const Variables& low);

Variables as_it_is(const Site& site, const Variables& /*low*/) { return site.lower(site.all(&Ranged::high)); }

Variable filled(const Site& site, const Ranged& x, const Shape& axes, double fill) {
    Variable result = x.high;
    for (const int64_t axis : axes) {
        if (x.grows(axis)) result.stored = fill_tail(result.stored, axis, site.length.size_of(x, axis), fill);
    }
    return result;
}

Variables with_first(const Site& site, const Variable& first) {
    Variables inputs = site.all(&Ranged::high);
    inputs[0] = first;
    return site.lower(std::move(inputs));
}

/// For what would cut or repeat a growing axis.
Variables along_other_axes(const Site& site, const Variables& low) {
    const Variables outputs = as_it_is(site, low);
    for (const Variable& output : outputs) {
        for (const int64_t axis : site[0].growing_axes()) {
            if (output.stored && output.stored.size(axis) != site[0].high.stored.size(axis))
                refuse("works along an axis that grows");
        }
    }
    return outputs;
}

Variables sum_of_zeros(const Site& site, const Variables& /*low*/) {
    return with_first(site, filled(site, site[0], site[0].growing_axes(), 0));
}

Variables padded_softmax(const Site& site, const Variables& /*low*/) {
    const int rank = site[0].high.stored.rank();
    if (normalize_axis(site.lowering.attributes.integer("axis", site.lowering.opset >= 13 ? -1 : 1), rank) != rank - 1)
        refuse("is not along the last axis");
    return with_first(site, filled(site, site[0], {-1}, -INFINITY));
}

Variables padded_matmul(const Site& site, const Variables& /*low*/) {
    const int64_t depth_axis = site[1].high.stored.rank() > 1 ? -2 : -1;
    return site.lower({filled(site, site[0], {-1}, 0), filled(site, site[1], {depth_axis}, 0)});
}

Variables padded_range(const Site& site, const Variables& low) {
    const auto is_rising = [&](Variable Ranged::* end) {
        return (site[0].*end).stored.read_integer() <= (site[1].*end).stored.read_integer();
    };
    if (site[2].high.stored.read_real() != 1 || !is_rising(&Ranged::high) || !is_rising(&Ranged::low))
        refuse("does not count up by one");
    const Value start = reshape(site.length.as_data(site[0]).high.stored, {});
    return {{cast(arange(site.builder, as_it_is(site, low)[0].stored.size(0)), start.dtype()) + start}};
}

/// For each growing axis, how many of it there are.
Shape outer_sizes(const Ranged& x) {
    Shape sizes = x.growing_axes();
    for (int64_t& axis : sizes) axis = x.high.stored.shape().sub(0, static_cast<int>(axis)).numel();
    return sizes;
}

/// Where a growing axis is joined to one before it, or cut from it, the elements that count must close up.
Variables padded_reshape(const Site& site, const Variables& low) {
    const Ranged& x = site[0];
    Ranged result(Ranged::Kind::padded, as_it_is(site, low)[0], low[0]);
    const Shape from = x.growing_axes();
    const Shape to = result.growing_axes();
    if (outer_sizes(x) == outer_sizes(result)) return {result.high};
    if (from.rank() != 1 || to.rank() != 1) refuse("joins axes that grow");

    const int64_t count = x.high.stored.shape().numel();
    const auto row_of = [&](const Ranged& y) {
        const int64_t rows = outer_sizes(y)[0];
        return std::pair(int64_scalar(site.builder, count / rows),
                         site.length.between(count / rows, y.low.stored.shape().numel() / rows));
    };
    const auto [source_row, true_source_row] = row_of(x);
    const auto [row, true_row] = row_of(result);
    const Value places = arange(site.builder, count);
    const Value column = binary(Function::fmod, places, row);
    const Value position = where(less(column, true_row), places / row * true_row + column, scalar_like(places, 0));
    const Value source = position / true_source_row * source_row + binary(Function::fmod, position, true_source_row);
    return {{reshape(gather(flatten(x.high.stored), source, 0), result.high.stored.shape()), x.high.stands_for}};
}

/// A bound of a slice at both ends, moved inside the axis.
std::array<int64_t, 2> bounded(std::array<int64_t, 2> bound, std::array<int64_t, 2> size) {
    const auto crosses = [&](std::array<int64_t, 2> other) {
        return (bound[0] < other[0] && bound[1] > other[1]) || (bound[0] > other[0] && bound[1] < other[1]);
    };
    const bool is_from_end = bound[0] < 0;
    const bool changes_sign = is_from_end != (bound[1] < 0);
    for (size_t end = 0; is_from_end && !changes_sign && end < 2; ++end) bound[end] += size[end];
    if (changes_sign || crosses({0, 0}) || crosses(size)) refuse("cuts differently at different lengths");
    return {std::clamp<int64_t>(bound[0], 0, size[0]), std::clamp<int64_t>(bound[1], 0, size[1])};
}

Variables padded_slice(const Site& site, const Variables& low) {
    if (!site[1].high.stored) refuse("has its bounds as attributes");
    const auto read = [](const Ranged& x) {
        return std::array{x.high.stored.read_integers(), x.low.stored.read_integers()};
    };
    const auto starts = read(site[1]);
    const auto ends = read(site[2]);
    const Shape axes = site[3].high.stored ? Shape(site[3].high.stored.read_integers())
                                           : identity_axes(static_cast<int>(starts[0].size()));
    const auto varies = [&](int i) {
        return site[0].grows(axes[i]) || starts[0][i] != starts[1][i] || ends[0][i] != ends[1][i];
    };
    if (std::ranges::none_of(identity_axes(axes.rank()), varies)) return as_it_is(site, low);
    if (site[4].high.stored && site[4].high.stored.read_integers() != Ints(starts[0].size(), 1)) refuse("has steps");

    Value x = site[0].high.stored;
    for (int i = 0; i < axes.rank(); ++i) {
        const std::array size{x.size(axes[i]), site[0].low.stored.size(axes[i])};
        const auto start = bounded({starts[0][i], starts[1][i]}, size);
        const auto end = bounded({ends[0][i], ends[1][i]}, size);
        if (end[0] < start[0] || end[1] < start[1]) refuse("ends before it starts");
        if (start[0] == start[1]) {
            x = slice(x, axes[i], start[0], end[0] - start[0]);
            continue;
        }
        const Value places = arange(site.builder, end[0] - start[0]) + site.length.between(start[0], start[1]);
        x = gather(x, clamp(places, 0, static_cast<double>(size[0] - 1)), axes[i]);
    }
    return {{x, site[0].high.stands_for}};
}

/// Each part goes where the one before it truly ends. After a past, that is within its own buffer.
Variables padded_concat(const Site& site, const Variables& low) {
    const int64_t axis = site.lowering.attributes.integer("axis");
    const Value whole = as_it_is(site, low)[0].rounded();
    const Value buffer = site[0].buffer;
    Value result = buffer && buffer.shape() == whole.shape() && site[0].grows(axis) ? buffer : whole;
    int64_t high = 0;
    int64_t least = 0;
    for (const Ranged& part : site.inputs) {
        if (part.high.stored.shape().numel() == 0) continue;
        if (high != least) result = update_slice(result, part.high.rounded(), axis, site.length.between(high, least));
        high += part.high.stored.size(axis);
        least += part.low.stored.size(axis);
    }
    return {{result}};
}

/// Counts negative indices from the true end, and makes those beyond it fail.
Value within(Value indices, Value size) {
    const Value given = cast(indices, DType::i64);
    const Value counted = where(less(given, 0), given + size, given);
    const Value is_inside = binary(Function::bit_and, less(counted, size), invert(less(counted, 0)));
    return where(is_inside, counted, int64_scalar(indices.builder(), max_elements));
}

Variables padded_gather(const Site& site, const Variables& /*low*/) {
    const int64_t axis = site.lowering.attributes.integer("axis", 0);
    Variable indices = filled(site, site[1], site[1].growing_axes(), 0);
    if (site[0].grows(axis)) indices.stored = within(indices.stored, site.length.size_of(site[0], axis));
    return site.lower({site[0].high, indices});
}

/// The updates that do not count go to a spare row.
Variables padded_scatter(const Site& site, const Variables& /*low*/) {
    const Variable& data = site[0].high;
    const int64_t depth = site[1].high.stored.size(-1);
    Values sizes;
    for (int64_t axis = 0; axis < depth; ++axis) sizes.push_back(reshape(site.length.size_of(site[0], axis), {1}));
    Ints spare(static_cast<size_t>(depth));
    spare.at(0) = data.stored.size(0);

    Value indices = within(site[1].high.stored, concat(sizes, 0));
    for (const int64_t axis : site[1].growing_axes()) {
        indices = where(less(positions_along(indices, axis), site.length.size_of(site[1], axis)), indices,
                        integers(site.builder, spare, {depth}));
    }
    Variable result = site.lower({{pad_end(data.stored, 0, 1), data.stands_for}, {indices}, site[2].high})[0];
    result.stored = slice(result.stored, 0, 0, spare[0]);
    return {result};
}

/// These operators know what to do with a cache that has room to spare.
Variables padded_attention(const Site& site, const Variables& /*low*/) {
    const std::string_view name = site.name();
    if (name == "Attention" && site.lowering.row != find_operator("", name)) refuse("stacks its keys and values");
    const bool is_grouped = name == "GroupQueryAttention";
    const auto is_padded = [&](size_t input) { return site[input].kind == Ranged::Kind::padded; };
    const size_t past = is_grouped ? 3 : name == "Attention" ? 4 : 6;
    const size_t keys = site[past].high.stored || is_grouped ? past : 1;
    if (is_padded(0) || !is_padded(keys) || !is_padded(keys + 1) ||
        (keys == past && (is_padded(1) || !site[past].buffer)))
        refuse("has keys that are not those of the cache");

    Variables inputs = site.all(&Ranged::high);
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Shape axes = site[i].growing_axes();
        if (site[i].buffer && keys == past) {
            inputs[i] = {site[i].buffer};
        } else if (is_padded(i) && (axes.rank() != 1 || inputs[i].stored.size(axes[0]) != site.length.most ||
                                    site[i].low.stored.size(axes[0]) != site.length.least)) {
            refuse("has an input that is not as long as the cache");
        }
    }
    if (is_grouped && site[6].high.stored.read_integer() != site.length.most) refuse("has a total length of its own");
    return site.lower(std::move(inputs), site.length.between(site.length.most, site.length.least));
}

struct Row {
    std::string_view operators;
    Rule rule;
    std::array<size_t, 2> shape_inputs{1, 0};  ///< the first and the last of those that it reads while planning
};

constexpr Row table[] = {
    {"Abs Add And Cast CastLike Ceil Clip Cos Div Equal Erf Exp Floor Greater GreaterOrEqual IsInf IsNaN Less "
     "LessOrEqual Log Max Min Mod Mul Neg Not Or Pow Reciprocal Relu Round Sigmoid Sign Sin Sqrt Squeeze Sub Sum Tanh "
     "Transpose Trilu Unsqueeze Where Xor BitwiseAnd BitwiseOr BitwiseNot",
     as_it_is},
    {"ConstantOfShape", as_it_is, {0, 0}},
    {"Expand", as_it_is, {1, 1}},
    {"Split Tile", along_other_axes},
    {"ReduceSum CumSum", sum_of_zeros},
    {"Softmax", padded_softmax},
    {"MatMul", padded_matmul},
    {"Range", padded_range, {0, 1}},
    {"Reshape Flatten", padded_reshape, {1, 1}},
    {"Slice", padded_slice, {1, 2}},
    {"Concat", padded_concat},
    {"Gather", padded_gather},
    {"ScatterND", padded_scatter},
    {"Attention MultiHeadAttention", padded_attention},
    {"GroupQueryAttention", padded_attention, {6, 6}},
};

Ranged ranged(const Site& site, const Variable& high, const Variable& low) {
    if (!high.stored || high.stored.shape() == low.stored.shape()) return high;
    if (high.stored.rank() != low.stored.rank()) refuse("has more axes at some lengths than at others");
    for (int axis = 0; axis < high.stored.rank(); ++axis) {
        if (site.length.slope(high.stored.size(axis), low.stored.size(axis)) < 0) refuse("shrinks as the cache grows");
    }
    return {Ranged::Kind::padded, high, low};
}

}  // namespace

std::vector<Ranged> apply_rule(Site site) {
    const Row* row =
        std::ranges::find_if(table, [&](const Row& each) { return is_among(site.name(), each.operators); });
    const bool has_rule = row != std::end(table);
    for (size_t i = 0; i < site.inputs.size(); ++i) {
        if (!has_rule || i < row->shape_inputs[0] || i > row->shape_inputs[1])
            site.inputs[i] = site.length.as_data(site[i]);
    }
    if (std::ranges::all_of(site.inputs, [](const Ranged& x) { return x.kind == Ranged::Kind::fixed; })) {
        const Variables outputs = site.lower(site.all(&Ranged::high));
        return {outputs.begin(), outputs.end()};
    }
    if (!has_rule) refuse("takes a tensor that grows with the cache");

    const Variables low = site.lower(site.all(&Ranged::low));
    const Variables high = row->rule(site, low);
    std::vector<Ranged> outputs;
    for (size_t i = 0; i < high.size(); ++i) outputs.push_back(ranged(site, high[i], low[i]));
    return outputs;
}

}  // namespace muster::onnx::padded
