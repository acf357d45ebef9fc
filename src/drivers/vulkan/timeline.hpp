#pragma once

#include <deque>

#include "base/function_ref.hpp"
#include "drivers/vulkan/batch.hpp"

namespace muster::vulkan {

using BatchPointer = std::shared_ptr<Batch>;

/// A device's one VkQueue, which many have no more of. Each submission has a place in it, counted from 1. Safe to call
/// from any thread.
class Timeline {
public:
    Timeline(const Context& context, Heap& host_memory);
    ~Timeline() { drain(); }

    /// Empty, and begun.
    BatchPointer new_batch();

    /// Of a batch that has ended. It is kept until it has run, and then used again unless someone else has it.
    std::uint64_t submit(BatchPointer batch);

    bool has_reached(std::uint64_t place) const;
    void wait(std::uint64_t place) const;

    /// Waits for all work, as far as the device still can.
    void drain() noexcept;

    /// Puts commands into batches that each end before a desktop's watchdog would reset the card, and gives those to
    /// `emit`. Without `predecessors`, each command follows the last.
    void encode(std::span<const hal::Command> commands, std::span<const std::vector<int>> predecessors,
                FunctionRef<void(BatchPointer)> emit);

private:
    void check_loops() const;

    const Context& context_;
    Heap& host_memory_;
    Owned<Buffer*> loops_were_cut_;
    Owned<VkSemaphore> reached_;
    VkQueue queue_ = VK_NULL_HANDLE;
    std::mutex mutex_;
    std::uint64_t submitted_ = 0;
    std::deque<std::pair<std::uint64_t, BatchPointer>> running_;
};

}  // namespace muster::vulkan
