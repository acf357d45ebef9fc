#pragma once

#include "base/function_ref.hpp"
#include "tasks/model.hpp"

namespace muster::tasks {

/// Puts zeros into the inputs of `fresh`, and returns what `run` then gives.
///
/// Declarations do not tell a cache's length, which starts at 0, from a recurrent network's batch. So it tries sizes
/// for the open axes until the model runs and agrees: an axis that starts with zeros in it must not grow, or they would
/// stay in a cache.
ir::Objects run_from_zeros(const LoadedModel& model, runtime::Device& device, std::span<const StateLink> fresh,
                           ir::Objects& inputs, FunctionRef<ir::Objects()> run);

}  // namespace muster::tasks
