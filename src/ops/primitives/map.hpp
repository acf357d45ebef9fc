#pragma once

#include <array>
#include <tuple>
#include <vector>

#include "ops/function.hpp"
#include "ops/rows.hpp"
#include "ops/type.hpp"

namespace muster::op {

struct Array;

/// An elementwise expression over inputs that broadcast together. Each op starts as one step; fusion joins them.
struct Map {
    static constexpr auto name = "map";

    struct Step {
        Formula formula;
        DType dtype;                   ///< of the result
        std::array<int, 3> arguments;  ///< counting first the inputs, then the steps

        auto fields() const { return std::tie(formula.function, formula.alpha, formula.beta, dtype, arguments); }
    };

    std::vector<Step> steps;  ///< the last gives the output

    auto fields() const { return std::tie(steps); }
    Type infer(Types inputs) const;
    void reference(std::span<const Array* const> inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.all_broadcast(); }
    bool only_moves_elements() const { return steps.back().formula.function == Function::cast; }
};

/// The dtype that `function` gives for these arguments; throws if it does not take them. Not for casts.
DType result_dtype(Function function, Types arguments);

/// A formula of one float, in f64.
double evaluate(const Formula& formula, double x);

}  // namespace muster::op
