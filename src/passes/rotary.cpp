#include "ops/layers.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

bool is_half_of(Value part, Value whole, int64_t which) {
    const auto* slice = made_by<op::Slice>(part);
    return slice != nullptr && input_of(part) == whole && slice->axis == whole.rank() - 1 && slice->step == 1 &&
           2 * slice->count == whole.size(-1) && slice->start == which * slice->count;
}

/// Whether the value is concat(-second half, first half) along the last axis of x.
bool is_quarter_turn(Value value, Value x) {
    const auto* concat = made_by<op::Concat>(value);
    return concat != nullptr && concat->corners.size() == 2 && value.shape() == x.shape() &&
           concat->corners[1][-1] > 0 && is_half_of(argument_of(input_of(value, 0), Function::neg), x, 1) &&
           is_half_of(input_of(value, 1), x, 0);
}

Value in_halves(Value x) {
    Shape shape = x.shape();
    shape[-1] /= 2;
    shape.insert(shape.rank() - 1, 2);
    return op::reshape(x, shape);
}

}  // namespace

/// Matches x * cos + quarter_turn(x) * sin.
Value recognize_rotary(Graph& /*graph*/, Value value) {
    const Value x = argument_of(argument_of(value, Function::add), Function::mul);
    if (!x || x.shape() != value.shape() || x.rank() == 0 || x.rank() == max_rank || !is_float(x.dtype()) ||
        !is_quarter_turn(argument_of(input_of(value, 1), Function::mul), x))
        return {};
    const Value cosine = input_of(input_of(value, 0), 1);
    const Value sine = input_of(input_of(value, 1), 1);
    for (const Value angles : {cosine, sine}) {
        if (angles.rank() == 0 || angles.size(-1) != x.size(-1)) return {};
    }
    return op::reshape(op::rotate_pairs(in_halves(x), in_halves(cosine), in_halves(sine), -2), value.shape());
}

}  // namespace muster::passes
