#include "mocks/cuda_core/compiler.hpp"
#include "mocks/cuda_core/exports.hpp"

namespace mock {
namespace {

int version(int* major, int* minor) {
    *major = 9;  // as real ones say, whatever their release
    *minor = 0;
    return 0;
}

int compile(Program* program, int count, const char* const* options) {
    for (int i = 0; i < count; ++i) {
        const std::string option = options[i];
        if (option.starts_with("--offload-arch=")) program->target = option.substr(option.find('=') + 1);
    }
    return program->target.starts_with("gfx") ? compile_for_host(*program, "-D__HIPCC_RTC__") : invalid_option;
}

}  // namespace

MOCK_EXPORT(hiprtcVersion, version);
MOCK_EXPORT(hiprtcCreateProgram, create_program);
MOCK_EXPORT(hiprtcDestroyProgram, destroy_program);
MOCK_EXPORT(hiprtcCompileProgram, compile);
MOCK_EXPORT(hiprtcGetProgramLogSize, log_size);
MOCK_EXPORT(hiprtcGetProgramLog, copy_log);
MOCK_EXPORT(hiprtcGetCodeSize, image_size);
MOCK_EXPORT(hiprtcGetCode, copy_image);

}  // namespace mock
