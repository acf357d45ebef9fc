#pragma once

#include <span>

#include "base/integers.hpp"
#include "muster/dtype.hpp"
#include "muster/shape.hpp"

namespace muster::op {

struct Type {
    DType dtype = DType::f32;
    Shape shape;

    size_t bytes() const { return static_cast<size_t>(shape.numel()) * size_of(dtype); }
    friend bool operator==(const Type&, const Type&) = default;
};

/// As a double, so that sums and products of such counts cannot overflow.
inline double element_count(const Shape& shape) { return static_cast<double>(shape.numel()); }

/// The types of a primitive's inputs. An absent optional input is null.
using Types = std::span<const Type* const>;

/// Throws unless every input has the first one's dtype.
void require_one_dtype(Types inputs);

/// Throws unless every input has the same floating-point dtype.
void require_one_float_dtype(Types inputs);

}  // namespace muster::op
