#pragma once

#include <optional>
#include <string_view>

#include "drivers/vulkan/api.hpp"
#include "hal/driver.hpp"

namespace muster::vulkan {

/// What a physical device says of itself. No question creates a context.
struct Description {
    /// Throws ErrorCode::device_unavailable if the device cannot run the kernels.
    Description(const Api& api, VkPhysicalDevice device);

    hal::DeviceInfo info(int ordinal) const;
    bool has_extension(std::string_view name) const;
    bool is_software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
    bool is_integrated() const {
        return is_software() || properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    }
    bool has_small_storage() const { return features11.storageBuffer16BitAccess && features12.storageBuffer8BitAccess; }

    /// This process's budget, if the driver keeps one.
    std::optional<hal::FreeMemory> free_memory() const;

    const Api& vk;
    VkPhysicalDevice id;
    std::vector<VkExtensionProperties> extensions;
    VkPhysicalDeviceProperties properties{};
    VkPhysicalDeviceVulkan11Properties properties11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
    VkPhysicalDeviceVulkan12Properties properties12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    VkPhysicalDeviceFeatures features{};
    VkPhysicalDeviceVulkan11Features features11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
    VkPhysicalDeviceVulkan12Features features12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceMemoryProperties memory{};
    std::uint32_t queue_family = 0;
    std::uint32_t timestamp_bits = 0;  ///< of that family; 0 if it has no clock

private:
    template <class Properties>
    std::optional<Properties> extended(std::string_view extension, VkStructureType type) const;
    std::optional<int> compute_units() const;
    void choose_queue_family();

    /// Whether tensors go there. An integrated card's heaps are all parts of the host's memory.
    bool holds_tensors(std::uint32_t heap) const;
};

}  // namespace muster::vulkan
