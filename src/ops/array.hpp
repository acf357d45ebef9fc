#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "ops/type.hpp"

namespace muster::op {

/// Visits every index of a shape in row-major order.
void for_each_index(const Shape& shape, FunctionRef<void(const Shape&)> visit);

/// What references compute on: row-major, and in f64 whatever the dtype. They are written to be plainly right, and
/// are far too slow for anything but checking kernels.
struct Array {
    explicit Array(const Type& of) : type(of), values(static_cast<size_t>(of.shape.numel())) {}

    /// Broadcasts: the index may have more axes than the array, and any value along an axis of size 1.
    double at(const Shape& index) const { return values[position(index)]; }
    double& at(const Shape& index) { return values[position(index)]; }

    const Shape& shape() const { return type.shape; }

    /// The values along `axis`, through `index`.
    std::vector<double> row(Shape index, int axis) const;

    void fill(FunctionRef<double(const Shape&)> element);

    Type type;
    std::vector<double> values;

private:
    size_t position(const Shape& index) const;
};

/// A reference's inputs. An absent optional input is null.
using Arrays = std::span<const Array* const>;

}  // namespace muster::op
