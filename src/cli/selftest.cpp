#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "muster/self_test.hpp"

namespace muster::cli {
namespace {

using Findings = std::vector<SelfTestReport::Finding>;

std::vector<Device> chosen_devices(const std::optional<std::string>& list) {
    if (!list || *list == "auto") return devices();
    std::vector<Device> chosen;
    for (const std::string_view key : split(*list, ',')) chosen.emplace_back(trimmed(key));
    return chosen;
}

/// The first run on a GPU compiles hundreds of kernels, which must not look like a hang.
SelfTestReport test_with_progress(const Device& device, SelfTestOptions options) {
    if (::isatty(STDERR_FILENO) == 0) return self_test(device, options);
    options.on_progress = [&](int done, int total) { fmt::print(stderr, "\r{}: {} of {}", device.key(), done, total); };
    SelfTestReport report = self_test(device, options);
    std::fputs("\r\x1b[K", stderr);
    return report;
}

Json as_json(const Findings& findings) {
    Json list = Json::array();
    for (const auto& [name, reason] : findings) list.push_back({{"case", name}, {"reason", reason}});
    return list;
}

void print_report(const Device& device, const SelfTestReport& report) {
    const auto count_of = [](size_t count, const char* what) {
        return count > 0 ? fmt::format(", {} {}", count, what) : "";
    };
    print(fmt::format("{} ({}): {} passed, {} failed{}{} in {}\n", device.key(), printable(device.name()),
                      report.passed, report.failed.size(), count_of(report.unsupported.size(), "unsupported"),
                      count_of(report.not_run, "not run"), duration_in_words(report.seconds)));
    for (const auto& [name, reason] : report.failed) print(fmt::format("  FAILED {}: {}\n", name, printable(reason)));
    if (!report.unsupported.empty())
        print(fmt::format("  unsupported, for example: {}\n", printable(report.unsupported.front().reason)));
}

}  // namespace

ExitStatus selftest_command(const DeviceOptions& options) {
    bool all_passed = true;
    Json reports = Json::array();
    for (const Device& device : chosen_devices(options.devices)) {
        const SelfTestReport report =
            test_with_progress(device, {options.quick, {}, options.part.first, options.part.second});
        all_passed &= report.failed.empty() && report.passed > 0;
        if (!options.json) print_report(device, report);
        reports.push_back({{"key", device.key()},
                           {"name", device.name()},
                           {"passed", report.passed},
                           {"failed", as_json(report.failed)},
                           {"unsupported", as_json(report.unsupported)},
                           {"not_run", report.not_run},
                           {"seconds", report.seconds}});
    }
    if (options.json) print_json({{"devices", reports}});
    return all_passed ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace muster::cli
