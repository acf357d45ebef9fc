#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ops/value.hpp"

namespace muster::graph {

/// A program before any shape is known: steps over numbered variables, each assigned once, before its uses.
struct Source {
    static constexpr int absent = -1;

    struct Step {
        std::string label;         ///< names the step in errors and in the commands it leads to: "Conv 'stem'"
        std::vector<int> inputs;   ///< `absent` gives an absent value
        std::vector<int> outputs;  ///< `absent` drops one

        /// Emits the step's primitives and returns its outputs. It runs whenever new shapes are planned, on any
        /// thread, so it should be quick and must not change anything. Errors need not name the step.
        std::function<op::Values(op::Builder&, std::span<const op::Value>)> lower;

        /// Whether the half floats that it computes from others reach the next such step in f32, unrounded.
        bool keeps_halves_wide = false;
    };

    int variable_count = 0;
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<Step> steps;
};

/// A variable's value while a source is lowered.
struct Variable {
    op::Value stored;
    std::optional<DType> stands_for;  ///< a half float, if that is kept in f32

    DType dtype() const { return stands_for.value_or(stored.dtype()); }

    /// The value in its own dtype, as it leaves the program.
    op::Value rounded() const;
};

using Variables = std::vector<Variable>;

/// Emits a step's primitives, and assigns its outputs among `variables`. Errors name the step.
void lower_step(op::Builder& builder, const Source::Step& step, Variables& variables);

}  // namespace muster::graph
