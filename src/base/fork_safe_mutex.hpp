#pragma once

#include <cstdint>
#include <mutex>

namespace muster {

/// Whoever holds a mutex of one rank may lock, make or destroy only mutexes of later ranks.
enum class LockRank : std::uint8_t { scheduling, planning, discovery, opening, compiling, cache, allocator, leaf };

/// A mutex that `fork` waits for, so that a child finds it free and what it guards whole.
class ForkSafeMutex {
public:
    explicit ForkSafeMutex(LockRank rank);
    ForkSafeMutex(const ForkSafeMutex&) = delete;
    ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
    ~ForkSafeMutex();

    void lock();
    bool try_lock();
    void unlock();

    /// By the calling thread.
    static bool is_any_held();

private:
    static void lock_all();
    static void unlock_all();

    std::mutex mutex_;
    LockRank rank_;
    ForkSafeMutex* previous_ = nullptr;  // in the list of its rank
    ForkSafeMutex* next_ = nullptr;
};

}  // namespace muster
