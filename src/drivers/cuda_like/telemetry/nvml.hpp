#pragma once

#include "hal/sensors.hpp"

namespace muster::cuda_like {

/// The first call loads NVML. Every figure is absent if that fails, or NVML does not know the card.
hal::Readings read_nvml(const hal::DeviceInfo& device);

}  // namespace muster::cuda_like
