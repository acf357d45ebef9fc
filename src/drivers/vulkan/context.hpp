#pragma once

#include <functional>
#include <memory>

#include "drivers/vulkan/description.hpp"

namespace muster::vulkan {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// What every kernel gets beside its uniform block: `Dispatch` in kernels/gpu/prelude/glsl.glsl.
struct PushConstants {
    VkDeviceAddress loops_were_cut;
    std::uint32_t first_group;
    std::uint32_t group_count;
};

/// A logical device, with the one layout that all kernels have.
class Context {
public:
    Context(const Description& physical, const hal::DeviceInfo& device);

    VkDevice device() const { return device_.get(); }
    VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
    VkPipelineLayout pipeline_layout() const { return pipeline_layout_.get(); }

    /// Throws unless a call succeeded.
    void check(VkResult result, const char* call) const;

    template <class Handle>
    Owned<Handle> own(Handle handle, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) const {
        return {handle, [this, destroy](Handle done) { destroy(device(), done, nullptr); }};
    }

    template <class Handle, class Info>
    Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                         void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& what,
                         const char* call) const {
        Handle handle = VK_NULL_HANDLE;
        check(make(device(), &what, nullptr, &handle), call);
        return own(handle, destroy);
    }

    const Api& vk;
    const Description& description;
    const hal::DeviceInfo info;

private:
    Owned<VkDevice> device_;
    Owned<VkDescriptorSetLayout> set_layout_;
    Owned<VkPipelineLayout> pipeline_layout_;
};

/// MUSTER_VULKAN_CREATE(context, Fence, info) is an Owned<VkFence>.
#define MUSTER_VULKAN_CREATE(context, Kind, info) \
    (context).create((context).vk.Create##Kind, (context).vk.Destroy##Kind, info, "vkCreate" #Kind)

}  // namespace muster::vulkan
