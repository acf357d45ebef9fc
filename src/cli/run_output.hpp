#pragma once

#include <optional>

#include "cli/batches.hpp"
#include "cli/ranking.hpp"

namespace muster::cli {

/// What was done to the inputs, and what was left out, on stderr.
void tell_about(const RunResult& result);

/// One line for each guess.
void print_ranking(const RunResult& result, const Ranking& ranking);

/// Each output's type, shape, range and first values.
void print_summary(const Outputs& outputs);

void print_as_json(const Outputs& outputs, const RunResult& result, const std::optional<Ranking>& ranking);

}  // namespace muster::cli
