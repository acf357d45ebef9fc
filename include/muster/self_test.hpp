#pragma once

#include <functional>
#include <string>
#include <vector>

#include "muster/device.hpp"

namespace muster {

struct SelfTestOptions {
    bool quick = false;  ///< only a sample of the cases
    std::function<void(int done, int total)> on_progress;

    /// Only every `parts`-th case, starting with number `part`, so that several processes can share the compiling.
    int part = 1;
    int parts = 1;
};

struct SelfTestReport {
    struct Finding {
        std::string name;  ///< of the case
        std::string reason;
    };

    int passed = 0;
    std::vector<Finding> failed;
    std::vector<Finding> unsupported;  ///< such as f64 on a device without it
    int not_run = 0;                   ///< because the device was lost
    double seconds = 0;
};

/// Runs every kernel on a device, eagerly with strided inputs and as a model, and compares it with a plain reference.
MUSTER_API SelfTestReport self_test(const Device& device, const SelfTestOptions& options = {});

}  // namespace muster
