#include "support/guarded_device.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "drivers/cpu/cpu_driver.hpp"

namespace muster::testing {
namespace {

constexpr size_t guard_bytes = 512;

/// From the start of the lower guard to the size with both guards.
using Regions = std::map<std::byte*, size_t>;

class GuardedQueue final : public hal::Queue {
public:
    GuardedQueue(std::unique_ptr<hal::Queue> inner, const Regions& regions)
        : inner_(std::move(inner)), regions_(regions) {}

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        for (const hal::Command& command : commands) {
            std::map<std::byte*, std::vector<std::byte>> before;
            for (const auto& [start, size] : regions_) before[start].assign(start, start + size);
            inner_->submit({&command, 1}, slots);

            for (const hal::Binding& binding : command.bindings) {
                if (!binding.writes || binding.touched.size() == 0) continue;
                const hal::Address& slot = slots[binding.slot];
                const std::byte* first = static_cast<std::byte*>(slot.buffer) + slot.offset + binding.touched.begin;
                auto& [start, contents] = *std::prev(before.upper_bound(static_cast<std::byte*>(slot.buffer)));
                std::memcpy(contents.data() + (first - start), first, binding.touched.size());
            }
            for (const auto& [start, contents] : before) {
                EXPECT_EQ(std::memcmp(start, contents.data(), contents.size()), 0)
                    << command.name << " wrote out of bounds";
            }
        }
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        inner_->upload(source, destination);
    }
    void download(hal::Address source, std::span<std::byte> destination) override {
        inner_->download(source, destination);
    }
    std::shared_ptr<hal::Event> record() override { return inner_->record(); }
    void wait_for(const hal::Event& event) override { inner_->wait_for(event); }

private:
    std::unique_ptr<hal::Queue> inner_;
    const Regions& regions_;
};

class GuardedDevice final : public hal::Device {
public:
    explicit GuardedDevice(std::unique_ptr<hal::Device> inner) : inner_(std::move(inner)) {}

    void* allocate(size_t bytes) override {
        auto* start = static_cast<std::byte*>(inner_->allocate(bytes + 2 * guard_bytes));
        regions_[start] = bytes + 2 * guard_bytes;
        std::memset(start, 0xff, regions_[start]);
        return start + guard_bytes;
    }

    void release(void* buffer, size_t bytes) noexcept override {
        std::byte* start = static_cast<std::byte*>(buffer) - guard_bytes;
        regions_.erase(start);
        inner_->release(start, bytes + 2 * guard_bytes);
    }

    std::unique_ptr<hal::Queue> create_queue() override {
        return std::make_unique<GuardedQueue>(inner_->create_queue(), regions_);
    }

private:
    std::unique_ptr<hal::Device> inner_;
    Regions regions_;
};

class GuardedDriver final : public hal::Driver {
public:
    std::string_view name() const override { return inner_->name(); }
    std::vector<hal::DeviceInfo> enumerate() override { return inner_->enumerate(); }
    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        return std::make_unique<GuardedDevice>(inner_->open(device));
    }

private:
    std::unique_ptr<hal::Driver> inner_ = cpu::make_driver();
};

}  // namespace

runtime::Device& guarded_device() {
    static GuardedDriver driver;
    static runtime::Device device(driver, driver.enumerate().front());
    device.trim();  // so that the next blocks are new, and all NaN
    return device;
}

}  // namespace muster::testing
