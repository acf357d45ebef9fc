#include "drivers/cpu/cpu_driver.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/small_buffer.hpp"
#include "drivers/cpu/host_kernel.hpp"
#include "parallel/compute_pool.hpp"
#include "sys/host.hpp"
#include "sys/host_memory.hpp"

namespace muster::cpu {
namespace {

std::optional<std::string> architecture() {
#if defined(__x86_64__)
    return "x86_64";
#elif defined(__aarch64__)
    return "aarch64";
#else
    return std::nullopt;
#endif
}

std::byte* pointer_to(hal::Address address) { return static_cast<std::byte*>(address.buffer) + address.offset; }

class Event final : public hal::Event {
public:
    bool is_reached() const override { return true; }
    void wait() const override {}

    std::chrono::nanoseconds elapsed_since(const hal::Event& earlier) const override {
        return time_ - static_cast<const Event&>(earlier).time_;
    }

private:
    std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class Queue final : public hal::Queue {
public:
    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        const parallel::ComputePool::Caller caller(parallel::compute_pool());
        for (const hal::Command& command : commands) {
            check_cancelled();
            SmallBuffer<std::byte*, 16> pointers;
            for (const hal::Binding& binding : command.bindings) {
                const bool is_absent = binding.slot == hal::Binding::absent;
                pointers.push_back(is_absent ? nullptr : pointer_to(slots[binding.slot]) + binding.offset);
            }
            try {
                static_cast<const HostKernel&>(*command.kernel).function({pointers.view()});
            } catch (const Error& error) {
                if (command.origins.empty()) throw;
                rethrow_with("[" + command.origins.front() + "]", error);
            }
        }
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        // Not ranges::copy, which libstdc++ 12 does byte by byte from a span to a pointer.
        std::copy_n(source.data(), source.size(), pointer_to(destination));
    }

    void download(hal::Address source, std::span<std::byte> destination) override {
        std::copy_n(pointer_to(source), destination.size(), destination.begin());
    }

    std::shared_ptr<hal::Event> record() override { return std::make_shared<Event>(); }
    void wait_for(const hal::Event& event) override { event.wait(); }
};

class Device final : public hal::Device {
public:
    void* allocate(size_t bytes) override { return memory_.admits(bytes) ? allocate_pages(bytes) : nullptr; }
    void release(void* buffer, size_t bytes) noexcept override { release_pages(buffer, bytes); }
    std::unique_ptr<hal::Queue> create_queue() override { return std::make_unique<Queue>(); }

    std::optional<hal::FreeMemory> free_memory() override { return free_memory_of(memory_); }

private:
    HostMemory memory_;
};

class Driver final : public hal::Driver {
public:
    std::string_view name() const override { return "cpu"; }

    std::vector<hal::DeviceInfo> enumerate() override {
        return {{.key = "cpu",
                 .name = cpu_name().value_or("CPU"),
                 .memory_kind = hal::MemoryKind::host,
                 .memory_bytes = usable_memory_bytes(),
                 .compute_units = parallel::compute_pool().size(),
                 .architecture = architecture()}};
    }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*device*/) override { return std::make_unique<Device>(); }
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

}  // namespace muster::cpu
