#include "graph/source.hpp"

#include "base/error.hpp"

namespace muster::graph {

void lower_step(op::Builder& builder, const Source::Step& step, op::Values& variables) {
    op::Values inputs;
    inputs.reserve(step.inputs.size());
    for (const int variable : step.inputs)
        inputs.push_back(variable == Source::absent ? op::Value{} : variables[variable]);
    try {
        const op::Values outputs = step.lower(builder, inputs);
        for (size_t i = 0; i < step.outputs.size(); ++i) {
            if (step.outputs[i] == Source::absent) continue;
            require(i < outputs.size() && outputs[i], "has no output number {}", i + 1);
            variables[step.outputs[i]] = outputs[i];
        }
    } catch (const Error& error) {
        rethrow_with("[" + step.label + "]", error);
    }
}

}  // namespace muster::graph
