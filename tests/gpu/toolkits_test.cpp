// Every kernel that the table of ops needs, through the vendors' own compilers. None of this needs a card.

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "drivers/cuda_like/compiler.hpp"
#include "gpu/recorder.hpp"
#include "muster/error.hpp"
#include "selftest/op_table.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

std::map<std::string, std::string> kernels_of_forms(const Card& card) {
    std::map<std::string, std::string> kernels;
    const Recorder recorder(card);
    for (const selftest::OpCase& op_case : selftest::form_cases(card.tensor_cores, false)) {
        run_case(selftest::CaseRunner(op_case), Way::replayed, recorder.device());
        for (const Launched& launch : recorder.take()) kernels.emplace(launch.source, launch.entry);
    }
    return kernels;
}

/// From each source to its entry. Each kernel is there once more with 64-bit indices.
std::map<std::string, std::string> record_kernels() {
    std::map<std::string, std::string> kernels;
    std::set<std::string> widened;
    const Recorder recorders[]{Recorder(one_unit), Recorder(lowered_limits)};
    for (const selftest::OpCase& op_case : selftest::all_cases()) {
        const selftest::CaseRunner runner(op_case);
        for (const Recorder& recorder : recorders) {
            for (const Way way : {Way::strided, Way::replayed}) run_case(runner, way, recorder.device());
            for (const Launched& launch : recorder.take()) {
                kernels.emplace(launch.source, launch.entry);
                if (!widened.insert(launch.entry).second) continue;
                kernels.emplace(wide_indices.text_to_compile(launch.source), launch.entry);
            }
        }
    }
    kernels.merge(kernels_of_forms(with_halves));
    return kernels;
}

void expect_all_to_compile(const cuda_like::Compiler& compiler, const std::string& architecture) {
    static const std::map<std::string, std::string> kernels = record_kernels();
    ASSERT_GT(kernels.size(), 50U);
    ASSERT_EQ(compiler.objection_to(architecture), "");
    for (const auto& [source, entry] : kernels) {
        const std::string key = compiler.identity(architecture) + '\n' + source;
        if (has_passed(key)) continue;
        try {
            // The driver looks the entry up by its plain name. A mangled one would go on with its parameters.
            const std::string binary = compiler.compile(source, architecture, entry);
            ASSERT_NE(binary.find(entry + '\0'), binary.npos) << entry;
            remember_pass(key);
        } catch (const Error& error) {
            ADD_FAILURE() << error.what();
        }
    }
    EXPECT_THROW(compiler.compile(kernels.begin()->first + "no such type;", architecture), Error);
}

TEST(Toolkits, EveryKernelCompilesWithNvrtcForTuringAndHopper) {
    const auto compiler = cuda_like::nvrtc_compiler();
    NEED_TOOLKIT(compiler != nullptr, "NVRTC");
    expect_all_to_compile(*compiler, "sm_75");
    expect_all_to_compile(*compiler, "sm_90");
}

std::string disassembled(const std::string& cubin) {
    const TemporaryFolder folder;
    folder.write("kernel.cubin", cubin);
    const std::string command = fmt::format("'{}' '{}'", NVDISASM, (folder.path() / "kernel.cubin").string());
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(::popen(command.c_str(), "r"), ::pclose);
    std::string listing;
    for (int letter = 0; (letter = std::fgetc(pipe.get())) != EOF;) listing += static_cast<char>(letter);
    return listing;
}

TEST(Toolkits, KernelsForTensorCoresUseThemAndSpillNothingOnAmpereAndHopper) {
    const auto compiler = cuda_like::nvrtc_compiler();
    NEED_TOOLKIT(compiler != nullptr, "NVRTC");
    NEED_TOOLKIT(std::filesystem::exists(NVDISASM), "nvdisasm");
    auto kernels = kernels_of_forms(with_mma);
    std::erase_if(kernels, [](const auto& kernel) { return kernel.first.find("mma.sync") == std::string::npos; });
    ASSERT_GT(kernels.size(), 30U);
    for (const char* architecture : {"sm_80", "sm_90"}) {
        for (const auto& [source, entry] : kernels) {
            const std::string key = "HMMA " + compiler->identity(architecture) + '\n' + source;
            if (has_passed(key)) continue;
            const std::string listing = disassembled(compiler->compile(source, architecture, entry));
            const auto has = [&](const char* instruction) { return listing.find(instruction) != std::string::npos; };
            // Local memory is where registers are spilt to.
            const bool is_good = has(" HMMA.") && has(" LDGSTS.") && has(" LDSM.") && !has(" STL") && !has(" LDL");
            EXPECT_TRUE(is_good) << entry << " for " << architecture << ", of\n"
                                 << source.substr(0, source.find("#ifdef"));
            if (is_good) remember_pass(key);
        }
    }
}

TEST(Toolkits, EveryKernelCompilesWithHiprtcForGfx90a) {
    const auto compiler = cuda_like::hiprtc_compiler();
    NEED_TOOLKIT(compiler != nullptr, "hiprtc");
    expect_all_to_compile(*compiler, "gfx90a");
}

}  // namespace
}  // namespace muster::testing
