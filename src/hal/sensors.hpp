#pragma once

#include <optional>

#include "hal/driver.hpp"

namespace muster::hal {

/// What the hardware reports, for all its users. A figure that cannot be read is absent.
struct Readings {
    std::optional<FreeMemory> memory;
    std::optional<double> utilization_percent;
    std::optional<double> temperature_celsius;
    std::optional<double> power_watts;
    std::optional<double> power_limit_watts;
    std::optional<int> max_clock_mhz;
    bool is_suspended = false;  ///< and so nothing was read
};

/// Making one loads nothing. Reading creates no context, wakes no card and does not throw. Any thread may read.
class Sensors {
public:
    virtual ~Sensors() = default;

    virtual Readings read() = 0;
};

}  // namespace muster::hal
