#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <latch>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "muster/pool.hpp"
#include "support/errors.hpp"

namespace muster::testing {

/// Long enough for a machine under any load; only a test that fails waits for it.
inline constexpr double for_ever = 120;

inline auto would_deadlock() { return fails_with(ErrorCode::invalid_state, "would deadlock"); }

/// What happened, on any thread, in order.
class Journal {
public:
    void add(std::string entry) {
        const std::scoped_lock lock(mutex_);
        entries_.push_back(std::move(entry));
    }
    std::function<void()> adder(std::string entry) {
        return [this, entry] { add(entry); };
    }
    std::vector<std::string> entries() {
        const std::scoped_lock lock(mutex_);
        return entries_;
    }

private:
    std::mutex mutex_;
    std::vector<std::string> entries_;
};

/// A thread that calls the pool. Its constructor returns when it is blocked there, or has finished.
class Visitor {
public:
    explicit Visitor(std::function<void()> visit)
        : thread_([this, visit] {
              current = this;
              visit();
              finished_ = true;
              report();
          }) {
        settled_.wait();
    }

    bool finished() const { return finished_; }
    void join() { thread_.join(); }

    /// For ThreadHooks::poll.
    static void report() {
        if (current != nullptr) std::exchange(current, nullptr)->settled_.count_down();
    }

private:
    static inline thread_local Visitor* current = nullptr;
    std::latch settled_{1};
    std::atomic<bool> finished_ = false;
    std::jthread thread_;
};

/// External devices that do nothing, and no janitor.
inline PoolOptions with(const std::vector<std::string>& keys, std::map<std::string, int> workers = {}) {
    PoolOptions options{.workers = std::move(workers), .trim_every = 0, .hooks = {.poll = Visitor::report}};
    for (const std::string& key : keys) options.devices.emplace_back(ExternalDevice{key});
    return options;
}

inline ExternalDevice& device_in(PoolOptions& options, size_t index) {
    return std::get<ExternalDevice>(options.devices.at(index));
}

/// Keeps a worker busy from its construction until it is released, and then runs `last`.
class Occupant {
public:
    Occupant(
        DevicePool& pool, const PoolTarget& target, std::function<void()> last = [] {})
        : future_(pool.submit(target, [this, last] {
              started_.count_down();
              released_.wait();
              last();
          })) {
        started_.wait();
    }
    ~Occupant() { finish(); }

    void release() {
        if (!std::exchange(is_released_, true)) released_.count_down();
    }
    void finish() {
        release();
        if (future_.valid()) future_.get();
    }

private:
    std::latch started_{1};
    std::latch released_{1};
    bool is_released_ = false;
    Future<void> future_;
};

inline void nothing() {}

}  // namespace muster::testing
