#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/script.hpp"

namespace muster {

/// What a capture leaves. The script's inputs are the function's arguments, and then the tensors held here.
struct Captured {
    runtime::Device* device = nullptr;
    graph::Script script;
    std::vector<op::Type> arguments;
    std::vector<StridedTensor> held;

    // Positions among the script's inputs.
    std::vector<size_t> seeds;  ///< each replay draws its own
    std::vector<size_t> written;

    /// Why it holds only for the arguments' sizes; null if it holds for any.
    const char* why_sizes_are_fixed = nullptr;

    /// Whether some of what is held and written stands for a temporary, which replays must take turns at.
    bool holds_temporaries = false;
};

/// The op of the calls that stand for a copy.
extern const op::NamedOp copy_op;

/// Runs it as an eager call does, or as a capture does if the thread has one.
void run_host_step(std::string label, const std::shared_ptr<const graph::HostStep>& step, runtime::Device& device);

}  // namespace muster
