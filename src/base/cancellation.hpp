#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "muster/cancel.hpp"

namespace muster {

/// While one lives, the work of its thread ends at its next `check_cancelled` once the options say so. It adds to any
/// that the thread already has.
class Cancellation {
public:
    /// The options must outlive it. Throws for a timeout that is negative or NaN. Work that goes on after a pause
    /// says when it began.
    explicit Cancellation(const StopOptions& options, std::optional<std::chrono::steady_clock::time_point> start = {});
    Cancellation(const Cancellation&) = delete;
    Cancellation& operator=(const Cancellation&) = delete;
    ~Cancellation();

    /// The calling thread's; null if nothing can stop its work.
    static Cancellation* current();

    /// Puts a thread under another's cancellation, or under none.
    class Adopted {
    public:
        explicit Adopted(Cancellation* cancellation);
        Adopted(const Adopted&) = delete;
        Adopted& operator=(const Adopted&) = delete;
        ~Adopted();

    private:
        Cancellation* before_;
    };

private:
    friend void check_cancelled();
    using Clock = std::chrono::steady_clock;

    void check();

    const StopOptions& options_;
    Cancellation* outer_;
    std::thread::id owner_ = std::this_thread::get_id();
    Clock::time_point start_;
    Clock::time_point next_question_;  // only the owner asks
    std::atomic<bool> was_told_to_stop_ = false;
};

/// Throws ErrorCode::cancelled if the thread's work is to end. It takes some tens of nanoseconds.
void check_cancelled();

/// Waits until `is_ready` says so, checking for cancellation. The wait ends at most a few percent late.
template <class Ready>
void poll_until(const Ready& is_ready) {
    using namespace std::chrono;
    const auto start = steady_clock::now();
    while (!is_ready()) {
        check_cancelled();
        const nanoseconds waited = steady_clock::now() - start;
        if (waited < 1ms) {
            std::this_thread::yield();  // the shortest sleep takes 50 microseconds
        } else {
            std::this_thread::sleep_for(std::min<nanoseconds>(waited / 64, 5ms));
        }
    }
}

/// For a mutex that another run may hold for long.
template <class Mutex>
std::unique_lock<Mutex> lock_unless_cancelled(Mutex& mutex) {
    if (Cancellation::current() == nullptr) return std::unique_lock(mutex);
    poll_until([&] { return mutex.try_lock(); });
    return std::unique_lock(mutex, std::adopt_lock);
}

}  // namespace muster
