#pragma once

// From GLSL to pipelines. A binary is the size of a SPIR-V module in four bytes, the module, and a pipeline cache.

#include "drivers/vulkan/context.hpp"
#include "hal/launch.hpp"

namespace muster::vulkan {

struct Function final : hal::Function {
    Function(Owned<VkPipeline> made, int items) : pipeline(std::move(made)), group_size(items) {}

    int max_group_size() const override { return group_size; }

    Owned<VkPipeline> pipeline;
    int group_size;
};

/// The library with glslang in it, which is installed beside this one and loaded for the first kernel that is not
/// cached.
std::string compiler_path();

// As the methods of hal::Device.
std::string compiler_identity(const Context& context);
std::string compile(const Context& context, const std::string& source, const std::string& entry);
std::shared_ptr<const Function> load(const Context& context, std::string_view binary, const std::string& entry);

}  // namespace muster::vulkan
