#pragma once

#include "drivers/opencl/device.hpp"

namespace muster::opencl {

std::unique_ptr<hal::Queue> make_queue(const Device& device);

}  // namespace muster::opencl
