#include "runtime/idle_trim.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <thread>
#include <vector>

#include "runtime/allocator.hpp"
#include "sys/host_memory.hpp"
#include "sys/threads.hpp"

namespace muster::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// That holds up every thread that allocates, for milliseconds in a large process.
constexpr std::uint64_t worth_trimming_the_heap = 8 << 20;

std::atomic<std::uint64_t> generation = 1;

struct Watch {
    /// Held while trimming, so that neither an allocator's destructor nor the end of the process overtakes a trim.
    ForkSafeMutex mutex{LockRank::cache};
    std::condition_variable_any* changed = new std::condition_variable_any;
    std::optional<Clock::duration> period = std::chrono::seconds(10);
    std::vector<CachingAllocator*> allocators;
    bool has_thread = false;
    std::uint64_t released = 0;  // since the heap was last trimmed

    void start_if_needed() {
        if (has_thread || !period || allocators.empty()) return changed->notify_one();
        std::thread([this] { run(); }).detach();
        has_thread = true;
    }

    void run() {
        name_this_thread("muster-trim");
        std::unique_lock lock(mutex);
        while (period && !allocators.empty()) {
            Clock::time_point next = Clock::time_point::max();
            std::erase_if(allocators, [&](CachingAllocator* allocator) {
                const std::uint64_t before = allocator->stats().reserved;
                const auto last_use = allocator->trim_unused_since(Clock::now() - *period);
                released += before - std::min(before, allocator->stats().reserved);
                if (last_use) next = std::min(next, *last_use + *period);
                return !last_use;
            });
            if (released >= worth_trimming_the_heap) {
                trim_heap();
                released = 0;
            }
            // Blocks that come due close together go together.
            if (!allocators.empty()) changed->wait_until(lock, std::max(next, Clock::now() + *period / 8));
        }
        has_thread = false;
    }
};

/// Never destroyed, as its thread is not joined.
Watch& watch() {
    static Watch* const instance = [] {
        call_in_forked_children([] {
            ++generation;
            watch().changed = new std::condition_variable_any;  // the old one may count a waiter that is gone
            watch().allocators.clear();
            watch().has_thread = false;
        });
        std::atexit([] { set_idle_trim(std::nullopt); });
        return new Watch;
    }();
    return *instance;
}

}  // namespace

void set_idle_trim(std::optional<std::chrono::nanoseconds> period) {
    const std::scoped_lock lock(watch().mutex);
    watch().period = period;
    watch().start_if_needed();
}

std::uint64_t idle_watch_generation() { return generation.load(std::memory_order_relaxed); }

void watch_until_idle(CachingAllocator& allocator) noexcept {
    try {
        const std::scoped_lock lock(watch().mutex);
        if (std::ranges::count(watch().allocators, &allocator) == 0) watch().allocators.push_back(&allocator);
        watch().start_if_needed();
    } catch (const std::exception&) {
        // Memory or threads have run out. The blocks stay cached until something else trims them.
    }
}

void stop_watching(CachingAllocator& allocator) {
    const std::scoped_lock lock(watch().mutex);
    std::erase(watch().allocators, &allocator);
}

}  // namespace muster::runtime
