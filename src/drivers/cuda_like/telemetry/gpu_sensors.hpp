#pragma once

#include <memory>
#include <string>
#include "hal/sensors.hpp"

namespace muster::cuda_like {

/// For a GPU of any driver: NVML for NVIDIA's, the kernel's files below `root` for the rest. The card is found by its
/// UUID or PCI address, never by its ordinal, which every library and visibility mask assigns differently.
std::unique_ptr<hal::Sensors> make_gpu_sensors(const hal::DeviceInfo& device, std::string root);

/// The first call loads NVML. Every figure is absent if that fails, or NVML does not know the card.
hal::Readings read_nvml(const hal::DeviceInfo& device);

}  // namespace muster::cuda_like
