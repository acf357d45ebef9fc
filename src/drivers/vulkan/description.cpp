#include "drivers/vulkan/description.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "sys/host.hpp"

namespace muster::vulkan {

Description::Description(const Api& api, VkPhysicalDevice device)
    : vk(api), id(device), extensions(query_list<VkExtensionProperties>([&](auto... answer) {
          vk.EnumerateDeviceExtensionProperties(id, nullptr, answer...);
      })) {
    vk.GetPhysicalDeviceProperties(id, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_2) {
        fail(ErrorCode::device_unavailable, "it has Vulkan 1.{}, and 1.2 is needed",
             VK_API_VERSION_MINOR(properties.apiVersion));
    }
    properties11.pNext = &properties12;
    VkPhysicalDeviceProperties2 all_properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties11};
    vk.GetPhysicalDeviceProperties2(id, &all_properties);

    features11.pNext = &features12;
    VkPhysicalDeviceFeatures2 all_features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features11};
    vk.GetPhysicalDeviceFeatures2(id, &all_features);
    features = all_features.features;
    if (!features12.bufferDeviceAddress) fail(ErrorCode::device_unavailable, "it lacks bufferDeviceAddress");

    VkPhysicalDeviceMemoryProperties2 all_memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    vk.GetPhysicalDeviceMemoryProperties2(id, &all_memory);
    memory = all_memory.memoryProperties;
    choose_queue_family();
}

// One that has a clock, and then one that draws nothing, so that the desktop does not wait behind a model.
void Description::choose_queue_family() {
    const auto families = query_list<VkQueueFamilyProperties>(
        [&](auto... answer) { vk.GetPhysicalDeviceQueueFamilyProperties(id, answer...); });
    const auto best = std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& family) {
        return std::array{(family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0, family.timestampValidBits > 0,
                          (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0};
    });
    if (best == families.end() || (best->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
        fail(ErrorCode::device_unavailable, "it has no queue that computes");
    queue_family = static_cast<std::uint32_t>(best - families.begin());
    timestamp_bits = best->timestampValidBits;
}

bool Description::has_extension(std::string_view name) const {
    return std::ranges::any_of(extensions, [&](const VkExtensionProperties& one) { return one.extensionName == name; });
}

template <class Properties>
std::optional<Properties> Description::extended(std::string_view extension, VkStructureType type) const {
    if (!has_extension(extension)) return std::nullopt;
    Properties answer{type};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &answer};
    vk.GetPhysicalDeviceProperties2(id, &all);
    return answer;
}

std::optional<int> Description::compute_units() const {
    if (is_software()) return usable_cores();
    if (const auto nvidia = extended<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
            "VK_NV_shader_sm_builtins", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV))
        return nvidia->shaderSMCount;
    if (const auto amd = extended<VkPhysicalDeviceShaderCoreProperties2AMD>(
            "VK_AMD_shader_core_properties2", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD))
        return amd->activeComputeUnitCount;
    return std::nullopt;
}

bool Description::holds_tensors(std::uint32_t heap) const {
    const std::span heaps(memory.memoryHeaps, memory.memoryHeapCount);
    const auto largest_local = std::ranges::max_element(heaps, {}, [](const VkMemoryHeap& each) {
        return (each.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? each.size : 0;
    });
    return is_integrated() || &heaps[heap] == &*largest_local;
}

std::optional<hal::FreeMemory> Description::free_memory() const {
    if (!has_extension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) return std::nullopt;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
    vk.GetPhysicalDeviceMemoryProperties2(id, &all);
    hal::FreeMemory sum;
    for (std::uint32_t heap = 0; heap < memory.memoryHeapCount; ++heap) {
        if (!holds_tensors(heap)) continue;
        sum.free_bytes += budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
        sum.total_bytes += memory.memoryHeaps[heap].size;
    }
    return sum;
}

hal::DeviceInfo Description::info(int ordinal) const {
    std::uint64_t bytes = 0;
    for (std::uint32_t heap = 0; heap < memory.memoryHeapCount; ++heap)
        bytes += holds_tensors(heap) ? memory.memoryHeaps[heap].size : 0;
    const auto pci = extended<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
        VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
    const auto sizes = extended<VkPhysicalDeviceMaintenance4Properties>(
        VK_KHR_MAINTENANCE_4_EXTENSION_NAME, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
    const VkDeviceSize largest =
        std::min({properties11.maxMemoryAllocationSize, sizes ? sizes->maxBufferSize : bytes, bytes});
    const VkPhysicalDeviceLimits& limits = properties.limits;
    const std::uint32_t items = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);

    return {
        .key = fmt::format("vulkan:{}", ordinal),
        .name = properties.deviceName,
        .memory_bytes = bytes,
        .compute_units = compute_units(),
        .ordinal = ordinal,
        .uuid = is_software() ? std::nullopt : hal::uuid_text(std::to_array(properties11.deviceUUID)),
        .pci_address = pci ? std::optional(hal::pci_text(pci->pciDomain, pci->pciBus, pci->pciDevice, pci->pciFunction))
                           : std::nullopt,
        .pci_vendor = is_software() ? std::nullopt : std::optional(properties.vendorID),
        .integrated = is_integrated(),
        .is_host_processor = is_software(),
        .driver_version = fmt::format("{} {}", properties12.driverName, properties12.driverInfo),
        .language = hal::Language::glsl,
        .limits = {.group_size = static_cast<int>(std::bit_floor(items)),
                   .shared_bytes = limits.maxComputeSharedMemorySize,
                   .buffer_bytes = static_cast<std::int64_t>(largest),
                   .has_f64 = features.shaderFloat64 != VK_FALSE,
                   .has_i64 = features.shaderInt64 != VK_FALSE},
        .has_addresses = false};
}

}  // namespace muster::vulkan
