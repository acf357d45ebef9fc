#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Compiles a compute shader for Vulkan 1.2. If it cannot, it returns false and `log` says why. Safe to call from any
/// thread.
extern "C" __attribute__((visibility("default"))) bool muster_compile_glsl(const std::string& source,
                                                                           std::vector<std::uint32_t>& module,
                                                                           std::string& log);
