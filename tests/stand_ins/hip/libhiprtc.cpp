#include "stand_ins/cuda_core/compiler.hpp"
#include "stand_ins/cuda_core/exports.hpp"

namespace stand_in {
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

STAND_IN_EXPORT(hiprtcVersion, version);
STAND_IN_EXPORT(hiprtcCreateProgram, create_program);
STAND_IN_EXPORT(hiprtcDestroyProgram, destroy_program);
STAND_IN_EXPORT(hiprtcCompileProgram, compile);
STAND_IN_EXPORT(hiprtcGetProgramLogSize, log_size);
STAND_IN_EXPORT(hiprtcGetProgramLog, copy_log);
STAND_IN_EXPORT(hiprtcGetCodeSize, image_size);
STAND_IN_EXPORT(hiprtcGetCode, copy_image);

}  // namespace stand_in
