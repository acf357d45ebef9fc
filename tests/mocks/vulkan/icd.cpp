// A Vulkan driver that stands before lavapipe: it poses as other devices, fails calls, and counts them. The validation
// layers lie above it, and so hold Muster to what it reports.

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "drivers/vulkan/api.hpp"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

bool poses_as(std::string_view kind) {
    const char* kinds = std::getenv("MOCK_VULKAN");
    return kinds != nullptr && std::string_view(kinds).find(kind) != std::string_view::npos;
}

template <class Function>
Function lavapipe(const char* name) {
    static void* const library = ::dlopen("libvulkan_lvp.so", RTLD_NOW);
    return reinterpret_cast<Function>(::dlsym(library, name));
}

struct State {
    std::mutex mutex;
    std::map<std::string, long> counts;
    std::string failing_call;
    long calls_until_failure = 0;
    VkResult failure = VK_SUCCESS;
};
State& state = *new State;

VkResult count_call(const char* name) {
    const std::scoped_lock lock(state.mutex);
    ++state.counts[name];
    if (name != state.failing_call || --state.calls_until_failure != 0) return VK_SUCCESS;
    ++state.counts["injected"];
    return state.failure;
}

// What it changes in lavapipe's answers.

void change(VkPhysicalDeviceProperties& properties) {
    if (poses_as("old")) properties.apiVersion = VK_API_VERSION_1_1;
    if (poses_as("discrete")) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (!poses_as("minimum")) return;
    VkPhysicalDeviceLimits& limits = properties.limits;
    std::ranges::fill(limits.maxComputeWorkGroupCount, 65535);
    limits.maxComputeWorkGroupInvocations = limits.maxComputeWorkGroupSize[0] = 128;
    limits.maxComputeSharedMemorySize = limits.maxUniformBufferRange = 16 << 10;
    limits.maxMemoryAllocationCount = 4096;
    limits.maxPerStageDescriptorStorageBuffers = limits.maxBoundDescriptorSets = 4;
    limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment = 256;
}

void change(VkPhysicalDeviceFeatures& features) {
    if (poses_as("minimum")) features = {.robustBufferAccess = VK_TRUE};
}

void change(VkPhysicalDeviceMemoryProperties& memory) {
    if (!poses_as("discrete")) return;
    memory.memoryTypeCount = memory.memoryHeapCount = 2;
    memory.memoryHeaps[1] = {memory.memoryHeaps[0].size, 0};
    memory.memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
    memory.memoryTypes[1] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 1};
}

template <class Part>
Part* minimal_part(void* chain, VkStructureType type) {
    auto* part = static_cast<VkBaseOutStructure*>(chain);
    while (part != nullptr && part->sType != type) part = part->pNext;
    return poses_as("minimum") ? reinterpret_cast<Part*>(part) : nullptr;
}

template <class... Arguments>
void after(Arguments... /*others*/) {}

void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceProperties* answer) { change(*answer); }
void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceFeatures* answer) { change(*answer); }
void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties* answer) { change(*answer); }
void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties2* answer) { change(answer->memoryProperties); }

/// So that a test can see the validation layers object, a fickle device tells them another story: they ask first.
void after(VkDevice /*device*/, VkBuffer /*buffer*/, VkMemoryRequirements* answer) {
    static std::atomic<bool> was_asked = false;
    answer->memoryTypeBits = poses_as("fickle") && !was_asked.exchange(true) ? 2 : 3;
}

void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceProperties2* answer) {
    change(answer->properties);
    if (auto* part = minimal_part<VkPhysicalDeviceVulkan11Properties>(
            answer, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES))
        part->maxMemoryAllocationSize = 1 << 30;
    if (auto* part = minimal_part<VkPhysicalDeviceVulkan12Properties>(
            answer, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES))
        part->shaderSignedZeroInfNanPreserveFloat32 = part->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
}

// Of the features that Muster looks at, these are what Vulkan 1.3 requires.
void after(VkPhysicalDevice /*device*/, VkPhysicalDeviceFeatures2* answer) {
    change(answer->features);
    if (auto* part = minimal_part<VkPhysicalDeviceVulkan11Features>(
            answer, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES))
        *part = {part->sType, part->pNext};
    if (auto* part = minimal_part<VkPhysicalDeviceVulkan12Features>(
            answer, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)) {
        *part = {.sType = part->sType,
                 .pNext = part->pNext,
                 .uniformBufferStandardLayout = VK_TRUE,
                 .timelineSemaphore = VK_TRUE,
                 .bufferDeviceAddress = VK_TRUE};
    }
}

/// Keeps each module in the folder MOCK_MODULES.
void after(VkDevice /*device*/, const VkShaderModuleCreateInfo* module, const VkAllocationCallbacks* /*allocator*/,
           VkShaderModule* /*made*/) {
    const char* folder = std::getenv("MOCK_MODULES");
    if (folder == nullptr) return;
    const std::string_view code(reinterpret_cast<const char*>(module->pCode), module->codeSize);
    std::ofstream(std::string(folder) + '/' + std::to_string(std::hash<std::string_view>()(code)) + ".spv") << code;
}

template <class Argument>
Argument for_lavapipe(Argument argument) {
    return argument;
}

const VkMemoryAllocateInfo* for_lavapipe(const VkMemoryAllocateInfo* wanted) {
    static thread_local VkMemoryAllocateInfo its_only_type;
    its_only_type = *wanted;
    its_only_type.memoryTypeIndex = 0;
    return &its_only_type;
}

template <class Tag, class Result, class... Arguments>
PFN_vkVoidFunction hook(const char* name, Result (*function)(Arguments...)) {
    static const char* const called = name;
    static const auto real = function;
    return reinterpret_cast<PFN_vkVoidFunction>(+[](Arguments... arguments) -> Result {
        [[maybe_unused]] const VkResult failure = count_call(called);
        if constexpr (std::is_void_v<Result>) {
            real(arguments...);
            after(arguments...);
        } else {
            if constexpr (std::is_same_v<Result, VkResult>) {
                if (failure != VK_SUCCESS) return failure;
            }
            after(arguments...);
            return real(for_lavapipe(arguments)...);
        }
    });
}

PFN_vkVoidFunction hooked(std::string_view name, PFN_vkVoidFunction function) {
    if (function == nullptr) return nullptr;
    if (name == "vkGetDeviceProcAddr") {
        static const auto real = reinterpret_cast<PFN_vkGetDeviceProcAddr>(function);
        return reinterpret_cast<PFN_vkVoidFunction>(
            +[](VkDevice device, const char* wanted) { return hooked(wanted, real(device, wanted)); });
    }
    if (name.ends_with("KHR")) name.remove_suffix(3);
#define HOOK(call) \
    if (name == "vk" #call) return hook<struct call>("vk" #call, reinterpret_cast<PFN_vk##call>(function));
    MUSTER_VULKAN_FUNCTIONS(HOOK)
    HOOK(GetPhysicalDeviceFeatures)
    HOOK(GetPhysicalDeviceMemoryProperties)
    return function;
}

}  // namespace

EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(std::uint32_t* version) {
    return lavapipe<decltype(&vk_icdNegotiateLoaderICDInterfaceVersion)>(__func__)(version);
}

EXPORT PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
    return hooked(name, lavapipe<PFN_vkGetInstanceProcAddr>(__func__)(instance, name));
}

EXPORT PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char* name) {
    return hooked(name, lavapipe<PFN_vkGetInstanceProcAddr>(__func__)(instance, name));
}

EXPORT long mockCount(const char* name) {
    const std::scoped_lock lock(state.mutex);
    return state.counts[name];
}

/// Fails one call: the Nth of that name from now.
EXPORT void mockFailOnce(const char* name, int result, long number) {
    const std::scoped_lock lock(state.mutex);
    state.failing_call = name;
    state.failure = static_cast<VkResult>(result);
    state.calls_until_failure = number;
}
