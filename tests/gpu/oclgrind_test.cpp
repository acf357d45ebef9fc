// The kernels under Oclgrind, a simulator that reports races and accesses out of bounds. PoCL hides both.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "gpu/recorder.hpp"
#include "ops/elementwise.hpp"
#include "runtime/idle_trim.hpp"
#include "selftest/op_table.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

using selftest::CaseRunner;
using selftest::OpCase;
using selftest::OpCases;

std::string key_of(const OpCase& op_case, const CaseRunner& runner, const std::vector<Launched>& launches) {
    const std::vector<double>& values = runner.expected().values;
    const std::string_view result(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
    std::string key =
        fmt::format("{} {} {:x}", op_case.name, op_case.is_pointwise, std::hash<std::string_view>()(result));
    for (const Launched& launch : launches) {
        key += fmt::format("\n{} {}\n{}{}{}", launch.groups, launch.group_size, launch.source, launch.parameters,
                           launch.operands);
    }
    return key;
}

TEST(RememberedPasses, DependOnTheInputsAlsoWhereTheResultDoesNot) {
    const Recorder recorder(one_unit);
    const auto key_for = [&](double value) {
        const OpCase op_case{"zero", {selftest::given({value, 2})}, [](selftest::CaseInputs x) { return x[0] - x[0]; }};
        const CaseRunner runner(op_case);
        run_case(runner, Way::eager, recorder.device());
        return key_of(op_case, runner, recorder.take());
    };
    EXPECT_TRUE(key_for(1) == key_for(1));
    EXPECT_FALSE(key_for(1) == key_for(3));
}

/// Oclgrind reports only in its log, and its process ends with success whatever it found.
class Oclgrind : public ::testing::Test {
protected:
    static const TemporaryFolder& folder() {
        static const TemporaryFolder made;
        return made;
    }

    static void SetUpTestSuite() {
        // Debian does not list it among the system's OpenCL platforms.
        for (const char* prefix : {"/usr/lib/oclgrind", "/usr/lib", "/usr/local/lib"}) {
            const std::string library = std::string(prefix) + "/liboclgrind-rt-icd.so";
            if (std::filesystem::exists(library)) folder().write("oclgrind.icd", library + '\n');
        }
        ::setenv("OCL_ICD_VENDORS", folder().path().c_str(), 1);
        ::setenv("OCLGRIND_LOG", (folder().path() / "log").c_str(), 1);
        ::setenv("OCLGRIND_DATA_RACES", "1", 1);
        ::setenv("OCLGRIND_UNIFORM_WRITES", "1", 1);
        ::setenv("OCLGRIND_MAX_ERRORS", "1000000000", 1);  // or it falls silent, and later cases would pass
        ::setenv("OCLGRIND_NUM_THREADS", "1", 1);
        runtime::set_idle_trim(std::nullopt);  // Oclgrind cannot take calls from two threads
    }

    void SetUp() override { NEED_TOOLKIT(device_as(one_unit) != nullptr, "Oclgrind"); }

    static runtime::Device* device_as(const Card& card) {
        static std::map<std::string, runtime::Device*> devices;
        if (!devices.contains(card.name)) devices[card.name] = opencl_device("Oclgrind", card);
        return devices[card.name];
    }

    /// The start of what has been logged since the last call.
    static std::string complaints() {
        static size_t seen = 0;
        std::ifstream file(folder().path() / "log");
        const std::string log(std::istreambuf_iterator<char>(file), {});
        return log.substr(std::min(std::exchange(seen, log.size()), log.size()), 500);
    }

    /// A run that has passed is not simulated again: the same launches, on the same inputs, for the same result.
    static void check(const Card& card, const OpCase& op_case, const CaseRunner& runner, Way way,
                      const std::vector<Launched>& launches) {
        runtime::Device& device = *device_as(card);
        const std::string key = device.backend().compiler_identity() + key_of(op_case, runner, launches);
        if (has_passed(key)) return;

        const auto mismatch = run_case(runner, way, device);
        const std::string found = mismatch.value_or("") + complaints();
        EXPECT_TRUE(found.empty()) << op_case.name << ", on a card with " << card.name << ": " << found;
        if (found.empty()) remember_pass(key);
    }
};

OpCases edge_cases() {
    OpCases cases;
    selftest::add_movement_edges(cases);
    selftest::add_reduction_edges(cases);
    selftest::add_matmul_edges(cases);
    selftest::add_spatial_edges(cases);
    return cases;
}

TEST_F(Oclgrind, EveryKernelIsFreeOfRacesAndStaysInBounds) {
    const Recorder recorder(one_unit);
    std::set<std::string> checked;
    for (const OpCase& op_case : edge_cases()) {
        const CaseRunner runner(op_case);
        run_case(runner, Way::strided, recorder.device());
        const std::vector<Launched> launches = recorder.take();
        check(one_unit, op_case, runner, Way::strided, launches);
        for (const Launched& launch : launches) checked.insert(launch.source);
    }

    // Each other text that the table needs is run by the case that takes the fewest items to do so.
    struct Run {
        int64_t items;
        const OpCase* op_case;
        Way way;
        std::vector<Launched> launches;
    };
    const OpCases table = selftest::all_cases();
    std::map<std::string, Run> cheapest;
    for (const OpCase& op_case : table) {
        const CaseRunner runner(op_case);
        for (const Way way : all_ways) {
            run_case(runner, way, recorder.device());
            Run run{0, &op_case, way, recorder.take()};
            for (const Launched& launch : run.launches) run.items += launch.groups * launch.group_size;
            for (const Launched& launch : run.launches) {
                const auto known = cheapest.find(launch.source);
                if (known == cheapest.end() || run.items < known->second.items) cheapest[launch.source] = run;
            }
        }
    }
    ASSERT_GT(cheapest.size(), 40U);
    for (const auto& [source, run] : cheapest) {
        if (!checked.contains(source)) check(one_unit, *run.op_case, CaseRunner(*run.op_case), run.way, run.launches);
    }
}

TEST_F(Oclgrind, SoAreTeamsAndKernelsThatStoreHalfFloats) {
    const Recorder recorder(with_halves);
    std::set<std::string> checked;
    for (const OpCase& op_case : selftest::form_cases(with_halves.tensor_cores, false)) {
        const bool is_f16 = op_case.inputs[0].dtype == DType::f16;
        if (op_case.form != (is_f16 ? op::GpuForm::small_tiles : op::GpuForm::teams)) continue;
        if (op_case.inputs[0].dtype == DType::bf16 || op_case.inputs[0].shape.numel() > 4000) continue;  // too slow
        const CaseRunner runner(op_case);
        run_case(runner, Way::replayed, recorder.device());
        const std::vector<Launched> launches = recorder.take();
        for (const Launched& launch : launches) checked.insert(launch.entry);
        check(with_halves, op_case, runner, Way::replayed, launches);
    }
    EXPECT_THAT(checked,
                ::testing::IsSupersetOf({"muster_matmul", "muster_convolution", "muster_attention", "muster_depthwise",
                                         "muster_pool", "muster_layer_norm", "muster_attend_parts"}));
}

/// A card's edge cases, but for those whose every kernel has been run on it already.
TEST_F(Oclgrind, SoAreKernelsWithWideIndicesAndWithTheLeastGroups) {
    for (const Card& card : {wide_indices, least_groups}) {
        const Recorder recorder(card);
        std::set<std::string> checked;
        for (const OpCase& op_case : edge_cases()) {
            const CaseRunner runner(op_case);
            run_case(runner, Way::eager, recorder.device());
            const std::vector<Launched> launches = recorder.take();
            const size_t before = checked.size();
            for (const Launched& launch : launches) checked.insert(launch.entry);
            if (checked.size() > before) check(card, op_case, runner, Way::eager, launches);
        }
    }
}

TEST_F(Oclgrind, FindsAMissingBarrierAndAMissingBoundsCheck) {
    const Recorder recorder(one_unit);
    const OpCase transposition = edge_cases().front();
    run_case(CaseRunner(transposition), Way::eager, recorder.device());
    const Launched good = recorder.take().at(0);
    ASSERT_EQ(good.entry, "muster_transpose");

    runtime::Device& device = *device_as(one_unit);
    const auto complaints_without = [&](const std::string& piece) {
        std::string source = good.source;
        source.erase(source.rfind(piece), piece.size());
        auto kernel = std::make_shared<hal::Launch>();
        kernel->function = device.backend().load(device.backend().compile(source, good.entry), good.entry);
        kernel->groups = good.groups;
        kernel->group_size = good.group_size;
        for (const char byte : good.parameters) kernel->parameters.push_back(static_cast<std::byte>(byte));

        const auto bytes = static_cast<size_t>(transposition.inputs[0].shape.numel()) * sizeof(float);
        const runtime::Allocation data = device.allocate(bytes);
        const runtime::Allocation result = device.allocate(bytes);
        const hal::Command command{"planted", kernel, {{.slot = 0}, {.slot = 1, .writes = true}}};
        const hal::Address slots[]{{data.buffer}, {result.buffer}};
        device.queue().submit({&command, 1}, slots);
        device.queue().record()->wait();
        device.free(data);
        device.free(result);
        return complaints();
    };
    EXPECT_EQ(complaints_without(""), "");
    EXPECT_THAT(complaints_without("row < p.rows &&"), ::testing::HasSubstr("Invalid write"));
    EXPECT_THAT(complaints_without("BARRIER;"), ::testing::HasSubstr("data race"));
}

}  // namespace
}  // namespace muster::testing
