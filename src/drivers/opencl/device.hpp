#pragma once

#include <mutex>
#include "drivers/opencl/api.hpp"
#include "hal/driver.hpp"
#include "hal/launch.hpp"

namespace muster::opencl {

struct Function final : hal::Function {
    Function(Owned<KernelId> loaded, int group_limit) : kernel(std::move(loaded)), group_size(group_limit) {}

    int max_group_size() const override { return group_size; }

    Owned<KernelId> kernel;
    int group_size;
    mutable std::mutex arguments;  ///< they belong to the kernel object, from the first one set until it is queued
};

/// Each device has a context of its own, so that one failing does not take the others along.
class Device final : public hal::Device {
public:
    Device(const Api& api, DeviceId id, const hal::DeviceInfo& info);

    void* allocate(size_t bytes) override;
    void release(void* buffer, size_t bytes) noexcept override;
    std::unique_ptr<hal::Queue> create_queue() override;

    std::string compiler_identity() override { return identity_; }
    std::string compile(const std::string& source, const std::string& entry) override;
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override;

    Context context() const { return context_.get(); }
    Owned<CommandQueue> make_command_queue() const;

    /// Has no work on it but making memory ready, so nothing there waits for a kernel.
    CommandQueue housekeeping_queue() const { return housekeeping_.get(); }

    /// Throws unless a call succeeded.
    void check(Status status, const char* call) const;

    /// The same for a call that reports how earlier work went, where any failure means that the device is lost.
    void check_outcome(Status status, const char* call) const;

    const Api& cl;

private:
    void build(Program program, const std::string& entry) const;

    DeviceId id_;
    hal::DeviceInfo info_;
    std::string options_;
    std::string identity_;
    Owned<Context> context_;
    Owned<CommandQueue> housekeeping_;
};

std::unique_ptr<hal::Queue> make_queue(const Device& device);

}  // namespace muster::opencl
