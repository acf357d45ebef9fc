#pragma once

#include <string>

#include "hal/diagnosis.hpp"

namespace muster::cuda_like {

/// Thrown while a driver is being loaded, and caught as its diagnosis.
struct Unusable {
    hal::Problem problem;
    std::string reason;
    std::string advice;
};

}  // namespace muster::cuda_like
