#include "base/fork_depth.hpp"

#include <pthread.h>

#include <atomic>

namespace muster {
namespace {

constinit std::atomic<int> depth = 0;

}  // namespace

int fork_depth() {
    if (const int known = depth.load(std::memory_order_acquire)) return known;
    // Unlike a guarded static, pthread_once survives a fork that interrupts it.
    static pthread_once_t hooked = PTHREAD_ONCE_INIT;
    ::pthread_once(&hooked, [] {
        ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
        depth = 1;
    });
    return depth;
}

}  // namespace muster
