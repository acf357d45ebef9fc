#include "ops/reducing.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/primitive.hpp"
#include "ops/shaping.hpp"
#include "ops/value.hpp"

namespace muster::op {
namespace {

Value emit_reduce(Reduce reduction, Value x, bool keep_axes) {
    Shape& axes = reduction.axes;
    if (axes.empty()) return x;
    for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
    std::ranges::sort(axes);
    require(std::ranges::adjacent_find(axes) == axes.end(), "axes {} name one axis twice", axes);

    const Value result = emit(reduction, {x});
    Shape shape = result.shape();
    for (int i = axes.rank() - 1; i >= 0 && !keep_axes; --i) shape.erase(static_cast<int>(axes[i]));
    return reshape(result, shape);
}

}  // namespace

Value reduce(Function combine, Value x, const Shape& axes, bool keep_axes) {
    return emit_reduce({combine, axes}, x, keep_axes);
}

Value mean(Value x, const Shape& axes, bool keep_axes) {
    return emit_reduce({Function::add, axes, true}, x, keep_axes);
}

Value top_k_indices(Value x, int64_t axis, int64_t k, bool largest) {
    return emit(TopK{normalize_axis(axis, x.rank()), k, largest}, {x});
}

Value cumsum(Value x, int64_t axis) { return emit(CumSum{normalize_axis(axis, x.rank())}, {x}); }
Value softmax(Value x, int64_t axis) { return emit(Softmax{normalize_axis(axis, x.rank())}, {x}); }
Value log_softmax(Value x, int64_t axis) { return emit(Softmax{normalize_axis(axis, x.rank()), true}, {x}); }

}  // namespace muster::op
