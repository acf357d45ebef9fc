#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "base/function_ref.hpp"
#include "hal/driver.hpp"

namespace muster::hal {

/// Copies between a queue and ordinary host memory through a bounded pool of pinned blocks, so that a card moves one
/// block while the next is filled. The vendors' own copies of such memory wait for the queue's earlier work. Safe to
/// call from any thread.
class StagingPool {
public:
    /// Page-locked host memory; null if there is none to be had.
    using Pin = std::function<std::shared_ptr<std::byte>(size_t bytes)>;

    /// Queues the copy of one piece of a transfer, which begins `offset` bytes into it.
    using CopyIn = FunctionRef<void(std::span<const std::byte> piece, size_t offset)>;
    using CopyOut = FunctionRef<void(std::span<std::byte> piece, size_t offset)>;

    /// Queues a call on the host.
    using CallLater = FunctionRef<void(void (*function)(void*), void* argument)>;

    /// `finish` waits for all the queue's work, without needing an event. The queue must finish before the pool ends.
    StagingPool(Queue& queue, Pin pin, std::function<void()> finish);
    ~StagingPool();

    // As the methods of Queue.
    void upload(std::span<const std::byte> source, CopyIn copy);
    void download(std::span<std::byte> destination, CopyOut copy);
    void start_download(std::span<std::byte> destination, CopyOut copy, CallLater call_later);
    size_t bytes() const;
    void trim();

private:
    struct Block;
    class Lease;

    struct SizeClass {
        size_t block_bytes;
        size_t most_blocks;
        size_t blocks = 0;
        std::deque<std::unique_ptr<Block>> returned;  // in the order in which the queue finishes with them
    };

    std::unique_ptr<Block> take(SizeClass& blocks);
    void finish_after_failure() const noexcept;

    Queue& queue_;
    Pin pin_;
    std::function<void()> finish_;
    mutable std::mutex mutex_;
    SizeClass small_;
    SizeClass large_;
};

}  // namespace muster::hal
