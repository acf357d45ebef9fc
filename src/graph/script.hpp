#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/host_step.hpp"
#include "graph/program.hpp"
#include "ops/named_op.hpp"

namespace muster::graph {

/// What a captured function did, over numbered variables that are each assigned once. Unlike a Source it has effects,
/// and an input may hold other values after one.
struct Script {
    static constexpr int absent = -1;

    struct Call {
        const op::NamedOp* op = nullptr;
        op::Attributes attributes;
        std::vector<int> inputs;
        std::vector<int> outputs;
    };

    /// Copies a call's result into an input.
    struct Write {
        int source = absent;
        int destination = absent;
    };

    struct Step {
        std::string label;
        std::variant<Call, Write, std::shared_ptr<const HostStep>> action;
    };

    int variable_count = 0;
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<Step> steps;
};

/// The calls between two effects are optimised together, and all become one program. `inputs` are the script's, and
/// only their dtypes, shapes and strides matter.
Program plan_script(const Script& script, Inputs inputs, ConstantPool& constants, runtime::Device& device,
                    const op::PlanOptions& options);

}  // namespace muster::graph
