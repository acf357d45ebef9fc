#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/planner.hpp"
#include "ops/value.hpp"

namespace muster::selftest {

/// An input of seeded random values. Integers and booleans are rounded down.
struct CaseInput {
    Shape shape;
    DType dtype = DType::f32;
    double low = -1;
    double high = 1;
    bool is_weight = false;      ///< a constant wherever the way of running allows one
    std::vector<double> values;  ///< if given, these instead, repeated
};

inline CaseInput weight(const Shape& shape, DType dtype = DType::f32, double low = -1, double high = 1) {
    return {shape, dtype, low, high, true};
}

inline CaseInput indices(const Shape& shape, double size) { return {shape, DType::i64, -size, size}; }

inline CaseInput given(std::vector<double> values, DType dtype = DType::f32) {
    return {.shape = {std::ssize(values)}, .dtype = dtype, .values = std::move(values)};
}

using CaseInputs = std::span<const op::Value>;

struct OpCase {
    std::string name;
    std::vector<CaseInput> inputs;
    std::function<op::Value(CaseInputs)> build;

    /// Whether each element must be accurate for its own size, not merely beside the largest.
    bool is_pointwise = false;

    // For a case of one form of a GPU's kernels, which only a model can ask for.
    op::GpuForm form = op::GpuForm::best;
    Precision precision = Precision::standard;
};

}  // namespace muster::selftest
