#include "muster/self_test.hpp"

#include <algorithm>
#include <chrono>

#include "api/access.hpp"
#include "base/error.hpp"
#include "hal/launch.hpp"
#include "parallel/compute_pool.hpp"
#include "selftest/case_runner.hpp"
#include "selftest/op_table.hpp"

namespace muster {
namespace {

using selftest::CaseRunner;

/// A prime, so that the sample does not fall in step with the table's runs of dtypes and tile sizes.
constexpr int64_t sample_step = 29;

CaseRunner::Mismatch check(const selftest::OpCase& op_case, runtime::Device& device) {
    const CaseRunner runner(op_case);
    const auto eager =
        op_case.form == op::GpuForm::best ? runner.eager_mismatch(device, CaseRunner::Inputs::strided) : std::nullopt;
    return eager ? eager : runner.replayed_mismatch(device, {parallel::compute_pool().size()});
}

selftest::OpCases cases_for(runtime::Device& device) {
    selftest::OpCases cases = selftest::all_cases();
    if (device.is_host()) return cases;
    const hal::Gemm square{.rows = 8, .columns = 8, .depth = 8, .a = {false, 8}, .b = {false, 8}, .is_aligned = true};
    const bool has_library = device.backend().vendor_gemm(square).kernel != nullptr;
    std::ranges::move(selftest::form_cases(device.info().tensor_cores, has_library), std::back_inserter(cases));
    return cases;
}

}  // namespace

SelfTestReport self_test(const Device& device, const SelfTestOptions& options) try {
    require(options.part >= 1 && options.part <= options.parts, "there is no part {} of {}", options.part,
            options.parts);
    const auto start = std::chrono::steady_clock::now();
    const selftest::OpCases cases = cases_for(Access::state(device));
    const int64_t gap = options.quick ? sample_step : 1;
    const int64_t first = (options.part - 1) * gap;
    const int64_t step = options.parts * gap;
    const auto total = static_cast<int>(ceil_div(std::max<int64_t>(std::ssize(cases) - first, 0), step));

    SelfTestReport report;
    for (int done = 0; done < total && report.not_run == 0; ++done) {
        const selftest::OpCase& op_case = cases[first + done * step];
        try {
            if (const auto mismatch = check(op_case, Access::state(device))) {
                report.failed.push_back({op_case.name, *mismatch});
            } else {
                ++report.passed;
            }
        } catch (const Error& error) {
            auto& findings = error.code() == ErrorCode::unsupported ? report.unsupported : report.failed;
            findings.push_back({op_case.name, error.what()});
            if (error.code() == ErrorCode::device_lost) report.not_run = total - done - 1;
        }
        if (options.on_progress) options.on_progress(done + 1, total);
    }
    // A form that fails its trial is done without, so the cases that would have taken it pass.
    if (runtime::Device& state = Access::state(device); state.is_open()) {
        for (const std::string& fault : state.kernels().faults()) report.failed.push_back({"a trial", fault});
    }
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return report;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("self_test");
}

}  // namespace muster
