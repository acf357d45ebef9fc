#include "base/fork_safe_mutex.hpp"

#include <pthread.h>

#include <array>

namespace muster {
namespace {

/// Each rank has its own list and lock, so that a thread which `fork` is waiting for can still make later mutexes.
struct Members {
    std::mutex mutex;
    ForkSafeMutex* first = nullptr;
};

constinit std::array<Members, static_cast<size_t>(LockRank::leaf) + 1> ranks;

/// A thread that forks while it holds any is inside a vendor's compiler, which is starting a linker. Waiting would
/// deadlock it, and that child needs nothing of ours.
thread_local int held = 0;

}  // namespace

ForkSafeMutex::ForkSafeMutex(LockRank rank) : rank_(rank) {
    // Unlike a guarded static, pthread_once survives a fork that interrupts it.
    static pthread_once_t hooked = PTHREAD_ONCE_INIT;
    ::pthread_once(&hooked, [] { ::pthread_atfork(lock_all, unlock_all, unlock_all); });

    Members& members = ranks[static_cast<size_t>(rank)];
    const std::scoped_lock lock(members.mutex);
    next_ = members.first;
    if (next_ != nullptr) next_->previous_ = this;
    members.first = this;
}

ForkSafeMutex::~ForkSafeMutex() {
    Members& members = ranks[static_cast<size_t>(rank_)];
    const std::scoped_lock lock(members.mutex);
    (previous_ != nullptr ? previous_->next_ : members.first) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
}

void ForkSafeMutex::lock() {
    mutex_.lock();
    ++held;
}

bool ForkSafeMutex::try_lock() {
    const bool is_taken = mutex_.try_lock();
    held += is_taken ? 1 : 0;
    return is_taken;
}

void ForkSafeMutex::unlock() {
    --held;
    mutex_.unlock();
}

bool ForkSafeMutex::is_any_held() { return held > 0; }

void ForkSafeMutex::lock_all() {
    if (held > 0) return;
    for (Members& members : ranks) {
        members.mutex.lock();
        for (ForkSafeMutex* each = members.first; each != nullptr; each = each->next_) each->mutex_.lock();
    }
}

void ForkSafeMutex::unlock_all() {
    if (held > 0) return;
    for (Members& members : ranks) {
        for (ForkSafeMutex* each = members.first; each != nullptr; each = each->next_) each->mutex_.unlock();
        members.mutex.unlock();
    }
}

}  // namespace muster
