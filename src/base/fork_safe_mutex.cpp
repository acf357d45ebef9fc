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

void ForkSafeMutex::lock_all() {
    for (Members& members : ranks) {
        members.mutex.lock();
        for (ForkSafeMutex* each = members.first; each != nullptr; each = each->next_) each->lock();
    }
}

void ForkSafeMutex::unlock_all() {
    for (Members& members : ranks) {
        for (ForkSafeMutex* each = members.first; each != nullptr; each = each->next_) each->unlock();
        members.mutex.unlock();
    }
}

}  // namespace muster
