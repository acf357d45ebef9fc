#pragma once

#include "ir/constant.hpp"
#include "kernels/gpu/planners.hpp"

namespace muster::plan {

/// As gpu::Planner::passes. A form that fails, or does not compile, is noted among the device's kernels.
bool passes_trial(const gpu::Trial& trial, runtime::Device& device, op::PlanOptions options,
                  const ir::Evaluator& evaluator);

}  // namespace muster::plan
