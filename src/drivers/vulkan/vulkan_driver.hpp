#pragma once

#include "hal/driver.hpp"

namespace muster::vulkan {

/// Has the devices "vulkan:N" that the system's loader lists, numbered in its order.
std::unique_ptr<hal::Driver> make_driver();

}  // namespace muster::vulkan
