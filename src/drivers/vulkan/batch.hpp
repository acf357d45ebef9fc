#pragma once

#include <span>

#include "drivers/vulkan/heap.hpp"

namespace muster::vulkan {

/// A command buffer for one submission, with the uniform blocks of its kernels. It follows all work that was submitted
/// before it, and its results are visible to the host. One thread at a time may use it.
class Batch {
public:
    Batch(const Context& context, Heap& host_memory);

    /// Forgets what it had, which must not be running.
    void begin();
    void end();
    VkCommandBuffer commands() const { return commands_; }

    /// What comes next waits for all that came before.
    void barrier();

    bool has_room_for_a_launch() const;

    /// Some of the groups of a command, which must outlive the last call of `bind`.
    void dispatch(const hal::Command& command, const PushConstants& constants, std::uint32_t groups);

    /// Gives its kernels their addresses. It may be bound and submitted again once it has run.
    void bind(std::span<const hal::Address> slots);

    void copy(Buffer& source, VkDeviceSize from, Buffer& destination, VkDeviceSize to, VkDeviceSize bytes);

    std::vector<std::shared_ptr<const void>> held;  ///< until it has run
    std::vector<Buffer*> buffers;                   ///< that its next run uses
    std::uint64_t done_at = 0;                      ///< its latest run's place in the Timeline

private:
    struct Launched {
        const hal::Command* command;
        std::byte* addresses;
    };

    const Context& context_;
    Owned<Buffer*> blocks_;
    Owned<VkDescriptorPool> descriptor_pool_;
    Owned<VkCommandPool> command_pool_;
    VkDescriptorSet descriptors_ = VK_NULL_HANDLE;
    VkCommandBuffer commands_ = VK_NULL_HANDLE;
    std::vector<Launched> launches_;
};

}  // namespace muster::vulkan
