#pragma once

// Accelerators that run the CPU's kernels, count their calls and fail on demand.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <string>

#include "drivers/cpu/cpu_driver.hpp"
#include "muster/error.hpp"
#include "runtime/device.hpp"
#include "support/temporary_folder.hpp"

namespace muster::schedule {

struct Behaviour {
    std::atomic<int> calls = 0;
    std::atomic<int> fails_at = -1;  ///< the number of a call; a lost device fails all later ones too
    std::atomic<ErrorCode> failure = ErrorCode::device_lost;
    std::atomic<size_t> largest_block = SIZE_MAX;
    std::atomic<int> submits = 0;
    std::atomic<int> queues_used = 0;  ///< a bit for each, in the order of runtime::QueueRole
    std::atomic<size_t> uploaded_bytes = 0;

    bool is_failing() {
        const int call = calls++;
        return fails_at >= 0 && (call == fails_at || (call > fails_at && failure == ErrorCode::device_lost));
    }

    Error fault() const { return {failure, "the planted fault"}; }

    void call() {
        if (is_failing()) throw fault();
    }
};

class FakeQueue final : public hal::Queue {
public:
    FakeQueue(std::unique_ptr<hal::Queue> inner, Behaviour& behaviour, int number)
        : inner_(std::move(inner)), behaviour_(behaviour), number_(number) {}

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        ++behaviour_.submits;
        use().submit(commands, slots);
    }
    void upload(std::span<const std::byte> source, hal::Address destination) override {
        behaviour_.uploaded_bytes += source.size();
        use().upload(source, destination);
    }
    void download(hal::Address source, std::span<std::byte> destination) override {
        std::ranges::fill(destination, std::byte{0xff});  // a failure leaves rubbish behind
        use().download(source, destination);
    }
    std::shared_ptr<hal::Event> record() override {
        behaviour_.call();
        return inner_->record();
    }
    void wait_for(const hal::Event& /*event*/) override { behaviour_.call(); }

private:
    hal::Queue& use() {
        behaviour_.queues_used |= 1 << number_;
        behaviour_.call();
        return *inner_;
    }

    std::unique_ptr<hal::Queue> inner_;
    Behaviour& behaviour_;
    int number_;
};

class FakeBackend final : public hal::Device {
public:
    FakeBackend(std::unique_ptr<hal::Device> inner, Behaviour& behaviour)
        : inner_(std::move(inner)), behaviour_(behaviour) {}

    void* allocate(size_t bytes) override {
        const bool is_failing = behaviour_.is_failing();
        if (is_failing && behaviour_.failure != ErrorCode::out_of_memory) throw behaviour_.fault();
        return is_failing || bytes > behaviour_.largest_block ? nullptr : inner_->allocate(bytes);
    }
    void release(void* buffer, size_t bytes) noexcept override { inner_->release(buffer, bytes); }
    std::unique_ptr<hal::Queue> create_queue() override {
        return std::make_unique<FakeQueue>(inner_->create_queue(), behaviour_, queues_++);
    }

private:
    std::unique_ptr<hal::Device> inner_;
    Behaviour& behaviour_;
    int queues_ = 0;
};

/// A driver with its one device. Workers outlive a run, so one that a model has used must never be destroyed.
class Fake final : public hal::Driver, public Behaviour {
public:
    explicit Fake(hal::DeviceInfo info) : device(*this, std::move(info)) {}

    static hal::DeviceInfo info(int ordinal, std::uint64_t memory_bytes = std::uint64_t{1} << 28U) {
        return {"gpu:" + std::to_string(ordinal), "fake", hal::MemoryKind::host, memory_bytes, 1, ordinal};
    }

    std::string_view name() const override { return "gpu"; }
    std::vector<hal::DeviceInfo> enumerate() override { return {}; }
    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& info) override {
        return std::make_unique<FakeBackend>(inner_->open(info), *this);
    }

    void mend() {
        fails_at = -1;
        largest_block = SIZE_MAX;
        device.reset();
        calls = submits = queues_used = 0;
        uploaded_bytes = 0;
    }

private:
    std::unique_ptr<hal::Driver> inner_ = cpu::make_driver();

public:
    runtime::Device device;
};

/// Keeps saved calibrations out of the user's cache folder, and apart from other tests'.
class OwnCache {
public:
    OwnCache() { ::setenv("MUSTER_CACHE_DIR", folder.path().c_str(), 1); }

    const testing::TemporaryFolder folder;
};

}  // namespace muster::schedule
