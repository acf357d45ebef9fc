#include "graph/source.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "graph/wide_halves.hpp"
#include "ops/elementwise.hpp"

namespace muster::graph {

op::Value Variable::rounded() const { return stands_for ? op::cast(stored, *stands_for) : stored; }

void lower_step(op::Builder& builder, const Source::Step& step, Variables& variables) try {
    const auto is_half = [&](int input) { return input != Source::absent && is_half_float(variables[input].dtype()); };
    std::optional<WideHalves> wide;
    if (step.keeps_halves_wide && std::ranges::any_of(step.inputs, is_half)) wide.emplace(builder);

    op::Values inputs;
    inputs.reserve(step.inputs.size());
    for (const int input : step.inputs) {
        const Variable variable = input == Source::absent ? Variable{} : variables[input];
        inputs.push_back(wide ? wide->wrap(variable) : variable.rounded());
    }
    const op::Values outputs = step.lower(wide ? *wide : builder, inputs);
    for (size_t i = 0; wide && i < inputs.size(); ++i) {
        if (inputs[i]) variables[step.inputs[i]] = wide->unwrap(inputs[i]);
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
        if (step.outputs[i] == Source::absent) continue;
        require(i < outputs.size() && outputs[i], "has no output number {}", i + 1);
        variables[step.outputs[i]] = wide ? wide->unwrap(outputs[i]) : Variable{outputs[i]};
    }
} catch (const Error& error) {
    rethrow_with("[" + step.label + "]", error);
}

}  // namespace muster::graph
