#pragma once

#include "schedule/calibrations.hpp"

namespace muster {

/// The process's. They are never destroyed, so models may outlive `main`.
schedule::Calibrations& calibrations();

}  // namespace muster
