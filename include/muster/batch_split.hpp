#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace muster {

/// Whether a batch may be cut along its first axis, run in parts and joined, with the same results.
struct BatchSplit {
    std::vector<std::string> inputs;         ///< those that hold the rows; every part gets the whole of the others
    std::optional<std::int64_t> fixed_rows;  ///< how many rows the model computes at a time, if it fixes that
    std::string obstacle;                    ///< why the batch must run whole; empty if its rows are proven independent
    bool is_undecided = false;               ///< with an obstacle: the rows may be independent, but there is no proof
};

}  // namespace muster
