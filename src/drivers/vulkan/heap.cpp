#include "drivers/vulkan/heap.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace muster::vulkan {
namespace {

/// The most that a device may ask of a uniform block's offset.
constexpr VkDeviceSize alignment = 256;

/// A buffer of more than this share of a block gets one to itself.
constexpr VkDeviceSize least_tenants = 4;

}  // namespace

Heap::Heap(const Context& context, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags wanted)
    : context_(context), is_mapped_((needed & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0) {
    const VkPhysicalDeviceMemoryProperties& memory = context.description.memory;
    // Any other property needs a feature, or is for images.
    constexpr VkMemoryPropertyFlags known = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    const auto flags_of = [&](std::uint32_t type) { return memory.memoryTypes[type].propertyFlags; };
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if ((flags_of(type) & needed) == needed && (flags_of(type) & ~known) == 0) types_.push_back(type);
    }
    std::ranges::stable_sort(types_, std::greater(),
                             [&](std::uint32_t type) { return std::popcount(flags_of(type) & wanted); });

    // Buffers that have blocks to themselves then fill the memory with half the allocations that are allowed.
    const VkDeviceSize allocations = context.description.properties.limits.maxMemoryAllocationCount;
    shared_block_bytes_ = std::bit_ceil(
        std::max<VkDeviceSize>(4 << 20, least_tenants * 2 * context.info.memory_bytes.value_or(0) / allocations));
}

Heap::Block Heap::make_block(VkDeviceSize bytes) const {
    const Api& vk = context_.vk;
    const VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                    .size = bytes,
                                    .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                             VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                             VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    Block block{.buffer = MUSTER_VULKAN_CREATE(context_, Buffer, buffer), .bytes = bytes, .gaps = {{0, bytes}}};
    VkMemoryRequirements needs{};
    vk.GetBufferMemoryRequirements(context_.device(), block.buffer.get(), &needs);

    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkPhysicalDeviceMemoryProperties& kinds = context_.description.memory;
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    for (const std::uint32_t number : types_) {
        const VkMemoryType& type = kinds.memoryTypes[number];
        if ((needs.memoryTypeBits >> number & 1) == 0 || needs.size > kinds.memoryHeaps[type.heapIndex].size) continue;
        const VkMemoryAllocateInfo wanted{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, number};
        result = vk.AllocateMemory(context_.device(), &wanted, nullptr, &memory);
        block.is_cached = is_mapped_ && (type.propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
        if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) break;
    }
    context_.check(result, "vkAllocateMemory");
    block.memory = context_.own(memory, vk.FreeMemory);
    context_.check(vk.BindBufferMemory(context_.device(), block.buffer.get(), memory, 0), "vkBindBufferMemory");
    if (is_mapped_)
        context_.check(vk.MapMemory(context_.device(), memory, 0, VK_WHOLE_SIZE, 0, &block.mapped), "vkMapMemory");

    const VkBufferDeviceAddressInfo named{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, block.buffer.get()};
    block.address = vk.GetBufferDeviceAddress(context_.device(), &named);
    return block;
}

Owned<Buffer*> Heap::allocate(VkDeviceSize bytes) {
    bytes = (std::max<VkDeviceSize>(bytes, 1) + alignment - 1) / alignment * alignment;
    const bool shares = bytes <= shared_block_bytes_ / least_tenants;
    const std::scoped_lock lock(mutex_);
    for (auto block = blocks_.begin(); shares && block != blocks_.end(); ++block) {
        for (const auto& [begin, end] : block->gaps) {
            if (end - begin >= bytes) return take(block, begin, bytes);
        }
    }
    return take(blocks_.insert(blocks_.end(), make_block(shares ? shared_block_bytes_ : bytes)), 0, bytes);
}

Owned<Buffer*> Heap::take(Blocks::iterator block, VkDeviceSize begin, VkDeviceSize bytes) {
    const VkDeviceSize end = block->gaps.extract(begin).mapped();
    if (begin + bytes < end) block->gaps.emplace(begin + bytes, end);
    std::byte* mapped = is_mapped_ ? static_cast<std::byte*>(block->mapped) + begin : nullptr;
    return {new Buffer{block->buffer.get(), begin, block->address + begin, mapped, block->is_cached},
            [this, block, begin, bytes](Buffer* done) {
                delete done;
                give_back(block, begin, begin + bytes);
            }};
}

void Heap::give_back(Blocks::iterator block, VkDeviceSize begin, VkDeviceSize end) {
    const std::scoped_lock lock(mutex_);
    auto& gaps = block->gaps;
    if (const auto after = gaps.extract(end)) end = after.mapped();
    if (const auto next = gaps.lower_bound(begin); next != gaps.begin() && std::prev(next)->second == begin)
        begin = std::prev(next)->first;
    gaps[begin] = end;
    if (end - begin == block->bytes) blocks_.erase(block);
}

}  // namespace muster::vulkan
