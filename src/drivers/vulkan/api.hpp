#pragma once

// The part of Vulkan 1.2 that the driver uses. Only Khronos's header is needed to build.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string>
#include <vector>

namespace muster::vulkan {

// clang-format off
#define MUSTER_VULKAN_FUNCTIONS(X) \
    X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties) \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties2) \
    X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(DeviceWaitIdle) \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) \
    X(BindBufferMemory) X(GetBufferDeviceAddress) X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineCache) \
    X(DestroyPipelineCache) X(GetPipelineCacheData) X(CreateComputePipelines) X(DestroyPipeline) \
    X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) \
    X(CreateDescriptorPool) X(DestroyDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets) \
    X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) \
    X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch) \
    X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CreateQueryPool) \
    X(DestroyQueryPool) X(GetQueryPoolResults) X(CreateSemaphore) X(DestroySemaphore) X(WaitSemaphores) \
    X(GetSemaphoreCounterValue) X(QueueSubmit)
// clang-format on

struct Api {
#define MUSTER_DECLARE(name) PFN_vk##name name = nullptr;
    MUSTER_VULKAN_FUNCTIONS(MUSTER_DECLARE)
#undef MUSTER_DECLARE

    /// Gives the name of a function that the loader lacks, or null.
    const char* bind(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
#define MUSTER_BIND(name)                                              \
    name = reinterpret_cast<PFN_vk##name>(find(instance, "vk" #name)); \
    if (name == nullptr) return "vk" #name;
        MUSTER_VULKAN_FUNCTIONS(MUSTER_BIND)
#undef MUSTER_BIND
        return nullptr;
    }
};

inline std::string result_text(VkResult result) {
    switch (result) {
        case VK_ERROR_OUT_OF_HOST_MEMORY: return "VK_ERROR_OUT_OF_HOST_MEMORY";
        case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "VK_ERROR_OUT_OF_DEVICE_MEMORY";
        case VK_ERROR_INITIALIZATION_FAILED: return "VK_ERROR_INITIALIZATION_FAILED";
        case VK_ERROR_DEVICE_LOST: return "VK_ERROR_DEVICE_LOST";
        case VK_ERROR_LAYER_NOT_PRESENT: return "VK_ERROR_LAYER_NOT_PRESENT";
        case VK_ERROR_TOO_MANY_OBJECTS: return "VK_ERROR_TOO_MANY_OBJECTS";
        default: return "VkResult " + std::to_string(result);
    }
}

/// What `query(count, items)` lists.
template <class Item, class Query>
std::vector<Item> query_list(const Query& query) {
    std::uint32_t count = 0;
    query(&count, nullptr);
    std::vector<Item> items(count);
    query(&count, items.data());
    items.resize(count);
    return items;
}

}  // namespace muster::vulkan
