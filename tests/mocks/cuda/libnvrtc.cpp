#include <dlfcn.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "mocks/cuda_core/compiler.hpp"
#include "mocks/cuda_core/exports.hpp"

namespace mock {
namespace {

/// The same code is linked as CUDA 12's and as 13's.
int major() {
    Dl_info info{};
    ::dladdr(reinterpret_cast<void*>(&major), &info);
    return std::string_view(info.dli_fname).ends_with(".12") ? 12 : 13;
}

std::vector<int> capabilities() {
    return major() == 12 ? std::vector{50, 61, 70, 75, 80, 86, 89, 90} : std::vector{75, 80, 86, 89, 90, 100, 120};
}

int version(int* major_number, int* minor_number) {
    *major_number = major();
    *minor_number = 0;
    return 0;
}

int capability_count(int* count) {
    *count = static_cast<int>(capabilities().size());
    return 0;
}

int copy_capabilities(int* numbers) {
    std::ranges::copy(capabilities(), numbers);
    return 0;
}

int compile(Program* program, int count, const char* const* options) {
    // By name and without a run path, as the wheel of 13.0 does.
    const std::string builtins = "libnvrtc-builtins.so." + std::to_string(major()) + ".0";
    if (::dlopen(builtins.c_str(), RTLD_NOW) == nullptr) return builtins_missing;
    for (int i = 0; i < count; ++i) {
        const std::string option = options[i];
        if (option.starts_with("--gpu-architecture=")) {
            program->target = option.substr(option.find('=') + 1);
        } else if (!option.starts_with("--std=")) {
            return invalid_option;
        }
    }
    const int wanted = std::atoi(program->target.c_str() + program->target.find('_') + 1);
    if (std::ranges::count(capabilities(), wanted) == 0) return invalid_option;
    return compile_for_host(*program, "-D__CUDACC_RTC__");
}

int cubin_size(Program* program, size_t* size) {
    *size = program->target.starts_with("sm_") ? program->image.size() : 0;
    return 0;
}

}  // namespace

MOCK_EXPORT(nvrtcVersion, version);
MOCK_EXPORT(nvrtcGetNumSupportedArchs, capability_count);
MOCK_EXPORT(nvrtcGetSupportedArchs, copy_capabilities);
MOCK_EXPORT(nvrtcCreateProgram, create_program);
MOCK_EXPORT(nvrtcDestroyProgram, destroy_program);
MOCK_EXPORT(nvrtcCompileProgram, compile);
MOCK_EXPORT(nvrtcGetProgramLogSize, log_size);
MOCK_EXPORT(nvrtcGetProgramLog, copy_log);
MOCK_EXPORT(nvrtcGetCUBINSize, cubin_size);
MOCK_EXPORT(nvrtcGetCUBIN, copy_image);
MOCK_EXPORT(nvrtcGetPTXSize, image_size);
MOCK_EXPORT(nvrtcGetPTX, copy_image);

}  // namespace mock
