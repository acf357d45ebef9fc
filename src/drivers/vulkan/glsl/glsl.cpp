// libmuster_glsl.so, which keeps glslang out of the processes that compile no shader.

#include "drivers/vulkan/glsl/glsl.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

bool muster_compile_glsl(const std::string& source, std::vector<std::uint32_t>& module, std::string& log) {
    [[maybe_unused]] static const bool is_started = glslang::InitializeProcess();
    constexpr int version = 460;
    constexpr auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
    const char* text = source.c_str();
    glslang::TShader shader(EShLangCompute);
    shader.setStrings(&text, 1);
    shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
    shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
    shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
    glslang::TProgram program;
    program.addShader(&shader);
    if (!shader.parse(GetDefaultResources(), version, false, rules) || !program.link(rules)) {
        log = std::string(shader.getInfoLog()) + program.getInfoLog();
        return false;
    }
    glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), module);
    return true;
}
