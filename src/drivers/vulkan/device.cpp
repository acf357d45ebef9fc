#include "drivers/vulkan/device.hpp"

#include "base/error.hpp"

namespace muster::vulkan {
namespace {

constexpr VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

}  // namespace

// An integrated card's tensors are mapped, so that transfers need no staging.
Device::Device(const Description& description, const hal::DeviceInfo& info)
    : context(description, info),
      host_memory(context, mappable, cached),
      memory_(context, description.is_integrated() ? mappable : local,
              description.is_integrated() ? local | cached : 0),
      clock(context),
      timeline(context, host_memory) {}

void* Device::allocate(size_t bytes) try {
    if (bytes > static_cast<size_t>(context.info.limits.buffer_bytes)) return nullptr;
    Owned<Buffer*> buffer = memory_.allocate(bytes);
    const std::scoped_lock lock(mutex_);
    return buffers_.emplace(buffer.get(), std::move(buffer)).first->first;
} catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    return nullptr;
}

void Device::release(void* buffer, size_t /*bytes*/) noexcept {
    // The caller has waited for the work, unless that failed. A kernel that is still running must keep its memory.
    try {
        timeline.wait(buffer_of({buffer}).last_use);
    } catch (const std::exception&) {
        timeline.drain();
    }
    const std::scoped_lock lock(mutex_);
    buffers_.erase(buffer);
}

std::unique_ptr<hal::Queue> Device::create_queue() { return make_queue(*this); }

}  // namespace muster::vulkan
