#include "muster/self_test.hpp"

#include <chrono>

#include "api/access.hpp"
#include "base/error.hpp"
#include "parallel/compute_pool.hpp"
#include "selftest/case_runner.hpp"
#include "selftest/op_table.hpp"

namespace muster {
namespace {

using selftest::CaseRunner;

/// A prime, so that the sample does not fall in step with the table's runs of dtypes and tile sizes.
constexpr size_t sample_step = 29;

CaseRunner::Mismatch check(const selftest::OpCase& op_case, runtime::Device& device) {
    const CaseRunner runner(op_case);
    const auto eager = runner.eager_mismatch(device, CaseRunner::Inputs::strided);
    return eager ? eager : runner.replayed_mismatch(device, {parallel::compute_pool().size()});
}

}  // namespace

SelfTestReport self_test(const Device& device, const SelfTestOptions& options) try {
    const auto start = std::chrono::steady_clock::now();
    const selftest::OpCases cases = selftest::all_cases();
    const size_t step = options.quick ? sample_step : 1;
    const auto total = static_cast<int>(ceil_div(std::ssize(cases), step));

    SelfTestReport report;
    for (int done = 0; done < total && report.not_run == 0; ++done) {
        const selftest::OpCase& op_case = cases[done * step];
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
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return report;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("self_test");
}

}  // namespace muster
