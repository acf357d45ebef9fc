#pragma once

#include "hal/driver.hpp"

namespace muster::opencl {

/// Has the devices "opencl:N" of every platform that the system's ICD loader lists, numbered in its order.
std::unique_ptr<hal::Driver> make_driver();

}  // namespace muster::opencl
