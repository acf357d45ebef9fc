// Where only a slice of a value is used, such as an encoder's class token, the steps before it compute only that slice.

#include <algorithm>
#include <unordered_map>

#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Value;

/// The same `count` positions in every run of `period` along an axis. Reshapes that join axes make the runs.
struct Part {
    int axis;
    int64_t period;
    int64_t start;
    int64_t count;

    friend bool operator==(const Part&, const Part&) = default;

    Part along(int other) const { return {other, period, start, count}; }

    Shape of(Shape shape) const {
        shape[axis] = shape[axis] / period * count;
        return shape;
    }
};

int64_t elements_after(const Shape& shape, int axis) { return shape.sub(axis + 1, shape.rank()).numel(); }

/// The same elements in another shape, if they are a part of it.
std::optional<Part> reshaped(const Part& part, const Shape& from, const Shape& to) {
    const int64_t inner = elements_after(from, part.axis);
    for (int axis = 0; axis < to.rank(); ++axis) {
        const int64_t step = elements_after(to, axis);
        if (inner % step != 0 || to[axis] * step % (part.period * inner) != 0) continue;
        const int64_t factor = inner / step;
        return Part{axis, part.period * factor, part.start * factor, part.count * factor};
    }
    return std::nullopt;
}

/// For an input that broadcasts against the result: nothing if it does not vary along the axis.
std::optional<Part> aligned(const Part& part, Value result, Value input) {
    const int axis = input ? part.axis - (result.rank() - input.rank()) : -1;
    return axis >= 0 && input.size(axis) == result.size(part.axis) ? std::optional(part.along(axis)) : std::nullopt;
}

/// What a part of a value needs of each input, where nothing means all of it. Empty if the value cannot be narrowed.
std::vector<std::optional<Part>> needs(Value value, const Part& part) {
    const op::Values& inputs = node_of(value).inputs;
    std::vector<std::optional<Part>> parts(inputs.size());
    const auto align = [&](size_t input) { parts[input] = aligned(part, value, inputs[input]); };
    const bool is_rows = part.axis == value.rank() - 2;
    const auto* softmax = made_by<op::Softmax>(value);
    const auto* attention = made_by<op::Attention>(value);
    if (made_by<op::Map>(value) != nullptr) {
        for (size_t input = 0; input < inputs.size(); ++input) align(input);
    } else if (made_by<op::Reshape>(value) != nullptr) {
        parts[0] = reshaped(part, value.shape(), inputs[0].shape());
        if (!parts[0]) return {};
    } else if (const auto* permute = made_by<op::Permute>(value)) {
        parts[0] = part.along(static_cast<int>(permute->axes[part.axis]));
    } else if ((made_by<op::LayerNorm>(value) != nullptr && part.axis != value.rank() - 1) ||
               (softmax != nullptr && part.axis != softmax->axis)) {
        align(0);
    } else if (is_rows && is_matmul(value)) {
        align(op::matmul_data);
        align(op::matmul_residual);
    } else if (attention != nullptr && is_rows && !attention->causal && attention->dropout == 0) {
        for (const size_t input :
             {op::attention_query, op::attention_mask, op::attention_visible, op::attention_lengths})
            align(input);
    } else {
        return {};
    }
    return parts;
}

Value take(Value whole, const Part& part) {
    const int64_t inner = elements_after(whole.shape(), part.axis);
    if (part.period == whole.size(part.axis)) return op::slice(whole, part.axis, part.start, part.count);
    const Value runs = op::reshape(whole, {whole.shape().numel() / inner / part.period, part.period, inner});
    return op::reshape(op::slice(runs, 1, part.start, part.count), part.of(whole.shape()));
}

struct Narrowing {
    Value value;
    Part part;
    std::vector<std::optional<Part>> input_parts;
};

/// The values of which all users need the same part, users first.
std::vector<Narrowing> find_narrowings(Value root, const Part& wanted) {
    struct Demand {
        Part part;
        int uses = 0;
    };
    constexpr size_t most_visited = 256;  // far more than a layer has; it bounds the time that many slices can take
    std::unordered_map<int, Demand> demands;
    std::vector<Narrowing> found;
    const auto demand = [&](Value value, const Part& part) {
        Demand& known = demands.try_emplace(value.id(), Demand{part}).first->second;
        if (known.part != part || ++known.uses < node_of(value).uses || value.shape().numel() == 0) return;
        if (auto parts = needs(value, part); !parts.empty()) found.push_back({value, part, std::move(parts)});
    };
    demand(root, wanted);
    for (size_t next = 0; next < std::min(found.size(), most_visited); ++next) {
        for (size_t input = 0; input < found[next].input_parts.size(); ++input) {
            if (const auto part = found[next].input_parts[input]) demand(input_of(found[next].value, input), *part);
        }
    }
    return found;
}

}  // namespace

Value narrow_to_slice(Graph& graph, Value value) {
    const auto* slice = made_by<op::Slice>(value);
    if (slice == nullptr || value.shape().numel() == 0 || (slice->step != 1 && slice->count > 1)) return {};
    const Value whole = input_of(value);
    if (whole.shape() == value.shape()) return {};
    const auto found = find_narrowings(whole, {slice->axis, whole.size(slice->axis), slice->start, slice->count});
    if (std::ranges::all_of(found, [](const Narrowing& each) { return node_of(each.value).primitive.is_view(); }))
        return {};

    std::unordered_map<int, Value> narrowed;
    for (auto each = found.rbegin(); each != found.rend(); ++each) {
        op::Values inputs = node_of(each->value).inputs;
        for (size_t i = 0; i < inputs.size(); ++i) {
            if (!each->input_parts[i]) continue;
            const auto known = narrowed.find(inputs[i].id());
            inputs[i] = known != narrowed.end() ? known->second : take(inputs[i], *each->input_parts[i]);
        }
        const op::Type type{each->value.dtype(), each->part.of(each->value.shape())};
        op::Primitive primitive = node_of(each->value).primitive;
        if (primitive.as<op::Reshape>() != nullptr) primitive = op::Reshape{type.shape};
        const Value result = graph.add(std::move(primitive), inputs, type);
        graph.pass_on_origins(each->value, result);
        narrowed[each->value.id()] = result;
    }
    return narrowed[whole.id()];
}

}  // namespace muster::passes
