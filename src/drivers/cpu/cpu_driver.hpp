#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include "hal/driver.hpp"
#include "hal/sensors.hpp"
#include "sys/host_memory.hpp"

namespace muster::cpu {

/// Has the one device "cpu". Its queues do the work before they return, on the calling thread and the compute pool.
std::unique_ptr<hal::Driver> make_driver();

using SensorClock = std::function<std::chrono::steady_clock::time_point()>;

/// From /proc, the cgroup, hwmon and RAPL, all below `root`. Utilisation and power are averages since an earlier
/// reading, so the first has neither.
std::unique_ptr<hal::Sensors> make_sensors(std::string root, SensorClock now = std::chrono::steady_clock::now);

std::optional<hal::FreeMemory> free_memory_of(const HostMemory& memory);

/// The bytes a second that all usable cores together read from memory. The first call measures it, in about a tenth of
/// a second. Absent if the buffer for that does not fit.
std::optional<double> memory_bandwidth();

}  // namespace muster::cpu
