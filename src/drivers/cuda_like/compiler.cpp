#include "drivers/cuda_like/compiler.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "drivers/cuda_like/api.hpp"
#include "sys/library_files.hpp"
#include "sys/system_files.hpp"

namespace muster::cuda_like {
namespace {

/// Empty if it cannot be read.
std::string read(ProgramHandle program, const Call<ProgramHandle, size_t*>& size_of,
                 const Call<ProgramHandle, char*>& copy) {
    size_t size = 0;
    if (size_of(program, &size) != 0 || size == 0) return {};
    std::string bytes(size, '\0');
    return copy(program, bytes.data()) == 0 ? bytes : "";
}

}  // namespace

int capability_of(std::string_view architecture) {
    return static_cast<int>(leading_integer(architecture.substr(architecture.find('_') + 1)).value_or(0));
}

std::pair<int, int> nvrtc_version(const SharedLibrary& library) {
    CompilerApi api;
    Binder binder(library);
    visit_nvrtc_symbols(api, binder);
    int major = 0, minor = 0;
    return api.version && api.version(&major, &minor) == 0 ? std::pair(major, minor) : std::pair(0, 0);
}

Compiler::Compiler(Kind kind, const SharedLibrary& library) : kind_(kind), path_(resolved_path(library.path())) {
    const char* name = kind == Kind::nvrtc ? "NVRTC" : "hiprtc";
    Binder binder(library);
    kind == Kind::nvrtc ? visit_nvrtc_symbols(api_, binder) : visit_hiprtc_symbols(api_, binder);
    if (!binder.missing().empty()) {
        throw Unusable{hal::Problem::compiler_missing, fmt::format("{} lacks {}", library.path(), binder.missing()),
                       fmt::format("Install a current {}, which compiles Muster's kernels.", name)};
    }
    int major = 0, minor = 0, count = 0;
    api_.version(&major, &minor);
    title_ = fmt::format("{} {}.{}", name, major, minor);
    if (kind == Kind::nvrtc && api_.architecture_count(&count) == 0 && count > 0) {
        capabilities_.resize(count);
        api_.architectures(capabilities_.data());
        std::sort(capabilities_.begin(), capabilities_.end());
    }
}

std::string Compiler::objection_to(const std::string& architecture) const {
    if (capabilities_.empty() || capability_of(architecture) >= capabilities_.front()) return {};
    return fmt::format("{} compiles for sm_{} and later, and this card is {}; CUDA 12's NVRTC goes back to sm_50",
                       title_, capabilities_.front(), architecture);
}

std::vector<std::string> Compiler::options_for(const std::string& architecture) const {
    if (kind_ == Kind::hiprtc) return {"--offload-arch=" + architecture, "-O3"};
    // A driver refuses PTX from a compiler newer than itself, so PTX is only for a card that the compiler does not
    // know.
    const int wanted = capability_of(architecture);
    const auto above = std::upper_bound(capabilities_.begin(), capabilities_.end(), wanted);
    const int nearest = above == capabilities_.begin() ? wanted : above[-1];
    return {fmt::format("--gpu-architecture={}_{}", nearest == wanted ? "sm" : "compute", nearest), "--std=c++17"};
}

std::string Compiler::identity(const std::string& architecture) const {
    std::string text = title_ + ' ' + path_;
    for (const std::string& option : options_for(architecture)) text += ' ' + option;
    return text;
}

std::string Compiler::compile(const std::string& source, const std::string& architecture,
                              const std::string& name) const {
    struct Program {
        ~Program() {
            if (handle != nullptr) api.destroy(&handle);
        }
        const CompilerApi& api;
        ProgramHandle handle = nullptr;
    } program{api_};

    const std::vector<std::string> options = options_for(architecture);
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());

    Result result = api_.create(&program.handle, source.c_str(), (name + ".cu").c_str(), 0, nullptr, nullptr);
    if (result == 0) result = api_.compile(program.handle, static_cast<int>(words.size()), words.data());
    if (result != 0) {
        const std::string log = program.handle != nullptr ? read(program.handle, api_.log_size, api_.log) : "";
        fail(result == compiler_out_of_memory ? ErrorCode::out_of_memory : ErrorCode::device_error,
             "{} cannot compile {} for {} (error {}):\n{}", title_, name, architecture, result, trimmed(log.c_str()));
    }
    const bool is_ptx = options.front().starts_with("--gpu-architecture=compute");
    std::string code =
        is_ptx ? read(program.handle, api_.ptx_size, api_.ptx) : read(program.handle, api_.code_size, api_.code);
    if (code.empty()) fail(ErrorCode::device_error, "{} gave no code for {} on {}", title_, name, architecture);
    return code;
}

}  // namespace muster::cuda_like
