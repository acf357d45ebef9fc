#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "drivers/vulkan/context.hpp"

namespace muster::vulkan {

/// What hal::Address::buffer points to: a stretch of a VkBuffer.
struct Buffer {
    VkBuffer whole = VK_NULL_HANDLE;
    VkDeviceSize offset = 0;
    VkDeviceAddress address = 0;
    std::byte* mapped = nullptr;              ///< null unless the host can write it
    bool is_cached = false;                   ///< whether the host can also read it at a useful speed
    std::atomic<std::uint64_t> last_use = 0;  ///< a place in the Timeline
};

inline Buffer& buffer_of(hal::Address address) { return *static_cast<Buffer*>(address.buffer); }

/// Memory of one kind. A device may allow only 4,096 allocations, so small buffers share one. Safe to call from any
/// thread.
class Heap {
public:
    /// Of the types that have the `needed` properties, it takes those that have most of the `wanted` ones first.
    Heap(const Context& context, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags wanted);

    /// It goes back when it is destroyed. Throws ErrorCode::out_of_memory.
    Owned<Buffer*> allocate(VkDeviceSize bytes);

private:
    struct Block {
        Owned<VkDeviceMemory> memory;
        Owned<VkBuffer> buffer;
        VkDeviceSize bytes = 0;
        VkDeviceAddress address = 0;
        void* mapped = nullptr;
        bool is_cached = false;
        std::map<VkDeviceSize, VkDeviceSize> gaps;  // their ends, by their beginnings
    };
    using Blocks = std::list<Block>;

    Block make_block(VkDeviceSize bytes) const;
    Owned<Buffer*> take(Blocks::iterator block, VkDeviceSize begin, VkDeviceSize bytes);
    void give_back(Blocks::iterator block, VkDeviceSize begin, VkDeviceSize end);

    const Context& context_;
    std::vector<std::uint32_t> types_;
    bool is_mapped_;
    VkDeviceSize shared_block_bytes_;
    std::mutex mutex_;
    Blocks blocks_;
};

}  // namespace muster::vulkan
