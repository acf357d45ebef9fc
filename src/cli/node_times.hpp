#pragma once

#include <optional>
#include <string>
#include <vector>

#include "muster/model.hpp"

namespace muster::cli {

/// A node's part in one warm run. Nodes that were fused count as one.
struct NodeTime {
    std::string name;
    double seconds = 0;
    std::optional<double> gflops;
    std::optional<double> share_of_peak;  ///< of the f32 rate in the device's calibration; unknown if several ran
};

/// Traces some runs, into the file `trace` if there is one. The slowest node comes first.
std::vector<NodeTime> time_nodes(const Model& model, const NamedTensors& inputs, int runs,
                                 const std::optional<std::string>& trace);

}  // namespace muster::cli
