#pragma once

#include "hal/sensors.hpp"
#include "muster/device_state.hpp"

namespace muster {

/// The part of a status that sensors give.
DeviceStatus status_from(const hal::Readings& readings);

}  // namespace muster
