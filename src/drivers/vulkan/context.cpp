#include "drivers/vulkan/context.hpp"

#include "base/error.hpp"

namespace muster::vulkan {

Context::Context(const Description& physical, const hal::DeviceInfo& device)
    : vk(physical.vk), description(physical), info(device) {
    // Vulkan 1.2 promises the two that are not asked after. Description has checked for addresses.
    VkPhysicalDeviceVulkan12Features features12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                .storageBuffer8BitAccess = physical.has_small_storage(),
                                                .uniformBufferStandardLayout = VK_TRUE,
                                                .timelineSemaphore = VK_TRUE,
                                                .bufferDeviceAddress = VK_TRUE};
    const VkPhysicalDeviceVulkan11Features features11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                                      .pNext = &features12,
                                                      .storageBuffer16BitAccess = physical.has_small_storage()};
    const VkPhysicalDeviceFeatures features{.shaderFloat64 = info.limits.has_f64, .shaderInt64 = info.limits.has_i64};
    const float priority = 0;
    const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = physical.queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &priority};
    const char* budget = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
    const VkDeviceCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                    .pNext = &features11,
                                    .queueCreateInfoCount = 1,
                                    .pQueueCreateInfos = &queue,
                                    .enabledExtensionCount = physical.has_extension(budget) ? 1U : 0U,
                                    .ppEnabledExtensionNames = &budget,
                                    .pEnabledFeatures = &features};
    VkDevice made = VK_NULL_HANDLE;
    check(vk.CreateDevice(physical.id, &wanted, nullptr, &made), "vkCreateDevice");
    device_ = {made, [this](VkDevice done) { vk.DestroyDevice(done, nullptr); }};

    const VkDescriptorSetLayoutBinding block{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                             VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo set{
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1, .pBindings = &block};
    set_layout_ = MUSTER_VULKAN_CREATE(*this, DescriptorSetLayout, set);

    const VkDescriptorSetLayout sets = set_layout();
    const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
    const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                            .setLayoutCount = 1,
                                            .pSetLayouts = &sets,
                                            .pushConstantRangeCount = 1,
                                            .pPushConstantRanges = &constants};
    pipeline_layout_ = MUSTER_VULKAN_CREATE(*this, PipelineLayout, layout);
}

void Context::check(VkResult result, const char* call) const {
    if (result == VK_SUCCESS) return;
    const bool is_exhausted = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                              result == VK_ERROR_TOO_MANY_OBJECTS;
    const ErrorCode code = is_exhausted                     ? ErrorCode::out_of_memory
                           : result == VK_ERROR_DEVICE_LOST ? ErrorCode::device_lost
                                                            : ErrorCode::device_error;
    fail(code, "{}: {} failed with {}", info.key, call, result_text(result));
}

}  // namespace muster::vulkan
