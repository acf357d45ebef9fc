#include "drivers/vulkan/compiler.hpp"

#include <glslang/build_info.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "drivers/vulkan/glsl/glsl.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"

namespace muster::vulkan {
namespace {

using Words = std::vector<std::uint32_t>;

/// What kernels/gpu/prelude/glsl.glsl is told of the device.
std::string preamble(const Context& context) {
    const Description& device = context.description;
    std::string text = fmt::format("#version 460\n#define DEVICE_ITEMS {}\n", context.info.limits.group_size);
    const auto define_if = [&](bool condition, const char* name) {
        if (condition) text += fmt::format("#define {}\n", name);
    };
    define_if(context.info.limits.has_i64, "HAS_INT64");
    define_if(device.has_small_storage(), "HAS_SMALL_STORAGE");
    define_if(device.properties12.shaderSignedZeroInfNanPreserveFloat32, "PRESERVES_NAN_32");
    define_if(device.properties12.shaderSignedZeroInfNanPreserveFloat64, "PRESERVES_NAN_64");
    define_if(device.properties12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE, "CUTS_LOOPS");
    return text;
}

/// 0 unless it is a module that states one.
int group_size_of(const Words& module) {
    constexpr std::uint32_t magic = 0x07230203;
    constexpr size_t header_words = 5;
    constexpr std::uint32_t execution_mode = 6 << 16 | 16;  // with its length
    constexpr std::uint32_t local_size = 17;
    if (module.empty() || module[0] != magic) return 0;
    for (size_t at = header_words; at + 3 < module.size() && module[at] >> 16 > 0; at += module[at] >> 16) {
        if (module[at] == execution_mode && module[at + 2] == local_size) return static_cast<int>(module[at + 3]);
    }
    return 0;
}

Owned<VkPipelineCache> make_cache(const Context& context, std::string_view contents) {
    const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = contents.size(),
                                          .pInitialData = contents.data()};
    return MUSTER_VULKAN_CREATE(context, PipelineCache, cache);
}

Owned<VkPipeline> make_pipeline(const Context& context, const Words& code, VkPipelineCache cache) {
    const VkShaderModuleCreateInfo text{
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()};
    const Owned<VkShaderModule> module = MUSTER_VULKAN_CREATE(context, ShaderModule, text);
    const VkComputePipelineCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                             .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                       .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                       .module = module.get(),
                                                       .pName = "main"},
                                             .layout = context.pipeline_layout()};
    VkPipeline pipeline = VK_NULL_HANDLE;
    context.check(context.vk.CreateComputePipelines(context.device(), cache, 1, &wanted, nullptr, &pipeline),
                  "vkCreateComputePipelines");
    return context.own(pipeline, context.vk.DestroyPipeline);
}

}  // namespace

std::string compiler_path() { return folder_part(own_library_path()) + "/libmuster_glsl.so"; }

std::string compiler_identity(const Context& context) {
    const VkPhysicalDeviceProperties& properties = context.description.properties;
    return fmt::format("vulkan {}; {} {}; {}; glslang {}.{}.{}; {}", context.info.name, context.info.driver_version,
                       properties.driverVersion,
                       hal::uuid_text(std::to_array(properties.pipelineCacheUUID)).value_or(""), GLSLANG_VERSION_MAJOR,
                       GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH, preamble(context));
}

std::string compile(const Context& context, const std::string& source, const std::string& entry) {
    static const SharedLibrary library = SharedLibrary::open(compiler_path());
    decltype(&muster_compile_glsl) compile_glsl = nullptr;
    if (!library.bind(compile_glsl, "muster_compile_glsl"))
        fail(ErrorCode::device_error, "{} has no shader compiler: {}", context.info.key, library.error());
    Words module;
    std::string log;
    if (!compile_glsl(preamble(context) + source, module, log))
        fail(ErrorCode::device_error, "{} cannot compile the kernel {}: {}", context.info.key, entry, log);

    const Owned<VkPipelineCache> cache = make_cache(context, {});
    make_pipeline(context, module, cache.get());
    const auto module_bytes = static_cast<std::uint32_t>(4 * module.size());
    std::string binary(reinterpret_cast<const char*>(&module_bytes), sizeof module_bytes);
    binary.append(reinterpret_cast<const char*>(module.data()), module_bytes);

    size_t size = 0;
    context.check(context.vk.GetPipelineCacheData(context.device(), cache.get(), &size, nullptr),
                  "vkGetPipelineCacheData");
    std::string cached(size, '\0');
    context.check(context.vk.GetPipelineCacheData(context.device(), cache.get(), &size, cached.data()),
                  "vkGetPipelineCacheData");
    return binary.append(cached, 0, size);
}

std::shared_ptr<const Function> load(const Context& context, std::string_view binary, const std::string& entry) {
    std::uint32_t module_bytes = 0;
    binary.remove_prefix(binary.copy(reinterpret_cast<char*>(&module_bytes), sizeof module_bytes));
    Words module(module_bytes <= binary.size() ? module_bytes / 4 : 0);
    binary.remove_prefix(binary.copy(reinterpret_cast<char*>(module.data()), 4 * module.size()));
    const int group_size = group_size_of(module);
    if (group_size == 0) fail(ErrorCode::device_error, "{}: the binary of {} is no kernel", context.info.key, entry);
    const std::string cached(binary);  // aligned, as drivers take it to be
    return std::make_shared<Function>(make_pipeline(context, module, make_cache(context, cached).get()), group_size);
}

}  // namespace muster::vulkan
