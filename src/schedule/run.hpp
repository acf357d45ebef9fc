#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/replicas.hpp"

namespace muster::schedule {

/// What a report counts for a whole run. Without a batch axis it is one row, unless the first input is empty.
int64_t row_count(const Tensors& inputs, const std::optional<Rows>& rows);

/// Carries out a placement, and leaves in its assignments what each device did. `notes` gets the failures that were
/// recovered from. If there is no recovering, it throws the cause.
Tensors carry_out(Placement& placement, Replicas& replicas, const Analysis& analysis, const Tensors& inputs,
                  std::vector<std::string>& notes);

}  // namespace muster::schedule
