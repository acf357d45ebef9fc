#pragma once

#include <cstdlib>

#include "hal/driver.hpp"

namespace muster::testing {

/// What a mock GPU has done, and can do.
struct MockState {
    size_t capacity = SIZE_MAX;
    size_t allocated = 0;
    int allocations = 0;
    int opened = 0;
};

/// Its work is pending until someone waits for it, or the test calls `finish`.
class MockQueue final : public hal::Queue {
public:
    void submit(std::span<const hal::Command> /*commands*/, std::span<const hal::Address> /*slots*/) override {
        ++submitted_;
    }
    void upload(std::span<const std::byte> /*source*/, hal::Address /*destination*/) override { ++submitted_; }
    void download(hal::Address /*source*/, std::span<std::byte> /*destination*/) override { finish(); }
    std::shared_ptr<hal::Event> record() override { return std::make_shared<Event>(*this); }
    void wait_for(const hal::Event& event) override { event.wait(); }

    void finish() { finished_ = submitted_; }
    bool is_idle() const { return finished_ == submitted_; }

private:
    struct Event final : hal::Event {
        explicit Event(MockQueue& of) : queue(of), position(of.submitted_) {}
        bool is_reached() const override { return queue.finished_ >= position; }
        void wait() const override { queue.finished_ = std::max(queue.finished_, position); }
        std::chrono::nanoseconds elapsed_since(const hal::Event& /*earlier*/) const override { return {}; }

        MockQueue& queue;
        int position;
    };

    int submitted_ = 0;
    int finished_ = 0;
};

class MockDevice final : public hal::Device {
public:
    explicit MockDevice(MockState& state) : state_(state) {}

    void* allocate(size_t bytes) override {
        if (state_.allocated + bytes > state_.capacity) return nullptr;
        state_.allocated += bytes;
        ++state_.allocations;
        return std::malloc(1);  // only a handle, which the leak checker follows
    }

    void release(void* buffer, size_t bytes) noexcept override {
        state_.allocated -= bytes;
        std::free(buffer);
    }

    std::unique_ptr<hal::Queue> create_queue() override { return std::make_unique<MockQueue>(); }

private:
    MockState& state_;
};

/// Two devices, "gpu:0" and "gpu:1", that share one state.
class MockDriver final : public hal::Driver {
public:
    explicit MockDriver(MockState& state) : state_(state) {}

    std::string_view name() const override { return "gpu"; }
    std::vector<hal::DeviceInfo> enumerate() override { return {{"gpu:0", "mock"}, {"gpu:1", "mock"}}; }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*device*/) override {
        ++state_.opened;
        return std::make_unique<MockDevice>(state_);
    }

private:
    MockState& state_;
};

}  // namespace muster::testing
