#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "hal/driver.hpp"
#include "muster/memory_stats.hpp"

namespace muster::runtime {

class CachingAllocator;

enum class Lifetime : std::uint8_t {
    transient,  ///< the size is rounded up to a class, and the block is kept for reuse
    lasting,    ///< as weights are: the size is exact, and the block is not kept
};

/// Device memory, which goes back to its allocator when destroyed, even if queued work still uses it.
class Block {
public:
    Block() = default;
    Block(Block&&) noexcept = default;
    Block& operator=(Block&&) noexcept = default;

    void* buffer() const { return state_ ? state_->buffer : nullptr; }

    /// Says that work on another queue than the block's own uses it, so that it is not reused before that work ends.
    /// The queue must outlive the block.
    void note_use_on(hal::Queue& queue);

private:
    friend class CachingAllocator;

    struct State {
        CachingAllocator* owner;
        void* buffer;
        size_t bytes;
        Lifetime lifetime;
        hal::Queue* queue;
        std::vector<hal::Queue*> other_queues;
        std::vector<std::shared_ptr<hal::Event>> last_uses;  // on those other queues
        std::chrono::steady_clock::time_point freed_at;
    };
    struct Recycle {
        void operator()(State* state) const noexcept;
    };

    std::unique_ptr<State, Recycle> state_;
};

/// Keeps freed blocks of one device for reuse. A queue is in order, so it may reuse its own blocks at once; other
/// queues get them only by way of the driver. Safe to call from any thread.
class CachingAllocator {
public:
    /// The device and every queue passed in must outlive the allocator, and the allocator its blocks.
    /// `on_idle` is called when the idle watch has released the last unused block.
    CachingAllocator(hal::Device& device, const hal::DeviceInfo& info, std::function<void()> on_idle = {});
    ~CachingAllocator();

    /// When memory runs out it trims and tries again, then throws ErrorCode::out_of_memory.
    Block allocate(size_t bytes, hal::Queue& queue, Lifetime lifetime = Lifetime::transient);

    /// Releases every unused block, waiting for queued work on it.
    void trim();

    /// For the idle watch. Releases the blocks that have lain unused since that time, and gives the time since which
    /// the oldest of the others has. If there are none, the watch ends.
    std::optional<std::chrono::steady_clock::time_point> trim_unused_since(std::chrono::steady_clock::time_point time);

    /// Caps the reserved bytes from now on; nothing stands for the device's whole memory, and a RunLimit.
    void set_limit(std::optional<std::uint64_t> bytes);
    std::optional<std::uint64_t> limit() const;

    MemoryStats stats() const;
    void reset_peaks();

private:
    friend class Block;
    using State = Block::State;
    using Blocks = std::deque<std::unique_ptr<State>>;  // oldest first

    std::unique_ptr<State> take_cached(size_t bytes, hal::Queue& queue);
    void* reserve(size_t bytes);
    void recycle(std::unique_ptr<State> block);
    void shrink_to(std::uint64_t reserved);
    void release(const State& block) noexcept;
    Blocks* with_oldest_block();
    void release_first(Blocks& blocks);

    hal::Device& device_;
    hal::DeviceInfo info_;
    std::function<void()> on_idle_;
    mutable ForkSafeMutex mutex_{LockRank::allocator};
    std::map<size_t, Blocks> cached_;  // by size
    std::optional<std::uint64_t> limit_;
    std::uint64_t most_transient_ = 0;
    std::uint64_t transient_ = 0;
    std::uint64_t watched_in_ = 0;  // the idle watch's generation, while it watches
    MemoryStats stats_;
};

}  // namespace muster::runtime
