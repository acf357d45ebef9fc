#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "drivers/cuda_like/call.hpp"

namespace muster::cuda_like {

using ProgramHandle = struct OpaqueProgram*;

constexpr Result compiler_out_of_memory = 1;

struct CompilerApi {
    Call<int*, int*> version;
    Call<ProgramHandle*, const char*, const char*, int, const char* const*, const char* const*> create;
    Call<ProgramHandle*> destroy;
    Call<ProgramHandle, int, const char* const*> compile;
    Call<ProgramHandle, std::size_t*> log_size;
    Call<ProgramHandle, char*> log;
    Call<ProgramHandle, std::size_t*> code_size;
    Call<ProgramHandle, char*> code;

    // Only NVRTC has these.
    Call<ProgramHandle, std::size_t*> ptx_size;
    Call<ProgramHandle, char*> ptx;
    Call<int*> architecture_count;
    Call<int*> architectures;
};

template <class Visitor>
void visit_nvrtc_symbols(CompilerApi& api, Visitor& visitor) {
    visitor.required(api.version, "nvrtcVersion");
    visitor.required(api.create, "nvrtcCreateProgram");
    visitor.required(api.destroy, "nvrtcDestroyProgram");
    visitor.required(api.compile, "nvrtcCompileProgram");
    visitor.required(api.log_size, "nvrtcGetProgramLogSize");
    visitor.required(api.log, "nvrtcGetProgramLog");
    visitor.required(api.code_size, "nvrtcGetCUBINSize");
    visitor.required(api.code, "nvrtcGetCUBIN");
    visitor.required(api.ptx_size, "nvrtcGetPTXSize");
    visitor.required(api.ptx, "nvrtcGetPTX");
    visitor.required(api.architecture_count, "nvrtcGetNumSupportedArchs");
    visitor.required(api.architectures, "nvrtcGetSupportedArchs");
}

template <class Visitor>
void visit_hiprtc_symbols(CompilerApi& api, Visitor& visitor) {
    visitor.required(api.version, "hiprtcVersion");
    visitor.required(api.create, "hiprtcCreateProgram");
    visitor.required(api.destroy, "hiprtcDestroyProgram");
    visitor.required(api.compile, "hiprtcCompileProgram");
    visitor.required(api.log_size, "hiprtcGetProgramLogSize");
    visitor.required(api.log, "hiprtcGetProgramLog");
    visitor.required(api.code_size, "hiprtcGetCodeSize");
    visitor.required(api.code, "hiprtcGetCode");
}

/// 90 for "sm_90".
int capability_of(std::string_view architecture);

/// Major and minor; zeros if the library does not say.
std::pair<int, int> nvrtc_version(const SharedLibrary& library);

/// NVRTC or hiprtc. It needs no device, and any number of threads may use it at once.
class Compiler {
public:
    enum class Kind { nvrtc, hiprtc };

    /// Throws Unusable if the library lacks a function.
    Compiler(Kind kind, const SharedLibrary& library);

    /// Why it cannot compile for an architecture such as "sm_90" or "gfx90a", and what to do; empty if it can.
    std::string objection_to(const std::string& architecture) const;

    /// The library and the options that it is given.
    std::string identity(const std::string& architecture) const;

    /// Machine code; or PTX, for a card that is newer than the compiler. A failure's message has the compiler's log.
    std::string compile(const std::string& source, const std::string& architecture,
                        const std::string& name = "kernel") const;

private:
    std::vector<std::string> options_for(const std::string& architecture) const;

    Kind kind_;
    CompilerApi api_;
    std::string title_;
    std::string path_;
    std::vector<int> capabilities_;  // that NVRTC knows, ascending: 75 is sm_75
};

/// The compilers that the drivers would use, found without a driver. Null where there is none.
std::unique_ptr<Compiler> nvrtc_compiler();
std::unique_ptr<Compiler> hiprtc_compiler();

}  // namespace muster::cuda_like
