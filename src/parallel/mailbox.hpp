#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "muster/cpu.hpp"
#include "sys/threads.hpp"

namespace muster::parallel {

/// A value that threads can wait on: spinning for as long as the CPU mode allows, then asleep.
template <class T>
class Mailbox {
public:
    /// Does not wake anyone.
    bool replace(T expected, T desired) { return value_.compare_exchange_strong(expected, desired); }

    void post(T value) {
        value_.store(value);
        if (sleepers_.load() == 0) return;
        const std::scoped_lock lock(mutex_);
        changed_.notify_all();
    }

    /// Returns the first value seen that `is_wanted`.
    template <class Predicate>
    T wait(Predicate is_wanted) {
        T seen{};
        const auto arrived = [&] { return is_wanted(seen = value_.load()); };
        if (arrived()) return seen;
        for (const auto end = Clock::now() + spin_time(); Clock::now() < end;) {
            for (int spins = 0; spins < 64; ++spins, spin_pause()) {
                if (arrived()) return seen;
            }
        }
        std::unique_lock lock(mutex_);
        ++sleepers_;
        changed_.wait(lock, arrived);
        --sleepers_;
        return seen;
    }

private:
    using Clock = std::chrono::steady_clock;

    static std::chrono::microseconds spin_time() {
        const CpuMode mode = cpu_mode();
        return std::chrono::microseconds(mode == CpuMode::balanced ? 500 : mode == CpuMode::performance ? 20'000 : 0);
    }

    std::atomic<T> value_{};
    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
};

}  // namespace muster::parallel
