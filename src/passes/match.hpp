#pragma once

// Questions that rules ask about a value. They take absent values and answer no, so that matches can be chained.

#include <algorithm>
#include <cmath>
#include <optional>

#include "ir/graph.hpp"

namespace muster::passes {

using ir::Graph;
using ir::Node;

const Node& node_of(op::Value value);

/// The primitive that computes the value, if it is a T.
template <class T>
const T* made_by(op::Value value) {
    return value && node_of(value).is_computed() ? node_of(value).primitive.as<T>() : nullptr;
}

inline op::Value input_of(op::Value value, size_t index = 0) { return node_of(value).inputs[index]; }
inline bool is_used_once(op::Value value) { return value && node_of(value).uses == 1; }

/// With weights of any kind.
bool is_matmul(op::Value value);

/// The formula of an elementwise op that has not been fused.
const op::Formula* formula_of(op::Value value);

/// An argument of the value, if `function` computes it.
op::Value argument_of(op::Value value, op::Function function, size_t index = 0);

/// `operand`, which broadcasts to `whole`, as a vector, if it has one value for each index of that axis and no more.
op::Value along_axis(op::Value operand, op::Value whole, int axis);

/// With leading axes of size 1, as broadcasting would add them.
op::Value with_rank(op::Value value, int rank);

/// The number in a floating-point constant of one element.
std::optional<double> scalar_of(op::Value value);

/// The number that the value raises its base to, unless its shape broadcasts the base.
std::optional<double> exponent_of(op::Value value);

/// A constant of a model, or a product of some.
struct Scalar {
    double value = 1;
    double tolerance = 1e-6;  ///< relative: how far storing it may have rounded it

    bool is_about(double expected) const { return std::abs(value - expected) <= tolerance * std::abs(expected); }
    Scalar operator*(Scalar other) const { return {value * other.value, std::max(tolerance, other.tolerance)}; }
};

/// A value split into a number and the rest.
struct WithScalar {
    op::Value rest;
    Scalar scalar;
};

/// If the value is x + c or c + x; otherwise `rest` is absent.
WithScalar split_offset(op::Value value);

/// Strips multiplications and divisions by numbers, of which there may be none.
WithScalar split_scale(op::Value value);

/// A value as a number times some factors. Products that are also used elsewhere count as one factor.
struct Product {
    Scalar coefficient;
    op::Values factors;
};

Product split_product(op::Value value);

}  // namespace muster::passes
