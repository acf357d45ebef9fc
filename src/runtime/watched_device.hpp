#pragma once

#include <memory>

#include "hal/driver.hpp"

namespace muster::runtime {

class Health;

/// A driver's device, behind which it and its queues report to a Health and refuse work when that says so. Events are
/// the driver's own.
class WatchedDevice : public hal::Device {
public:
    /// Waits for the work of all its queues.
    virtual void synchronize() = 0;

    /// Whether a queue has work that has not ended. It takes a few milliseconds if so.
    virtual bool has_pending_work() = 0;
};

/// `health` must outlive the result.
std::unique_ptr<WatchedDevice> watch(std::unique_ptr<hal::Device> device, const hal::DeviceInfo& info, Health& health,
                                     const std::string& root);

}  // namespace muster::runtime
