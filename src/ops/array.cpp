#include "ops/array.hpp"

namespace muster::op {

void for_each_index(const Shape& shape, FunctionRef<void(const Shape&)> visit) {
    Shape index = Shape::filled(shape.rank(), 0);
    for (int64_t left = shape.numel(); left > 0; --left) {
        visit(index);
        for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
    }
}

std::vector<double> Array::row(Shape index, int axis) const {
    std::vector<double> result;
    for (index[axis] = 0; index[axis] < shape()[axis]; ++index[axis]) result.push_back(at(index));
    return result;
}

void Array::fill(FunctionRef<double(const Shape&)> element) {
    auto next = values.begin();
    for_each_index(shape(), [&](const Shape& index) { *next++ = element(index); });
}

size_t Array::position(const Shape& index) const {
    const int64_t* coordinate = index.end() - shape().rank();
    int64_t result = 0;
    for (const int64_t size : shape()) {
        result = result * size + (size == 1 ? 0 : *coordinate);
        ++coordinate;
    }
    return static_cast<size_t>(result);
}

}  // namespace muster::op
