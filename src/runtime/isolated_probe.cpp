#include "runtime/isolated_probe.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"
#include "hal/diagnosis.hpp"
#include "hal/launch.hpp"
#include "runtime/registry.hpp"
#include "sys/child_trial.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"
#include "sys/system_files.hpp"

namespace muster::runtime {
namespace {

using End = TrialResult::End;
using std::chrono::milliseconds;

// A result travels as fields that each begin with a letter for their kind. Both ends are of one build.
constexpr char separator = '\0';

// A driver's compiler may have its own libraries to build the first time.
constexpr int first_kernel_patience = 3;

std::string encode(const ProbeResult& result) {
    std::string text;
    const auto add = [&](char kind, std::string_view value) { text.append(1, kind).append(value) += separator; };
    add('p', std::to_string(static_cast<int>(result.diagnosis.problem)));
    for (const std::string& warning : result.diagnosis.warnings) add('w', warning);
    for (const hal::LibrarySearch& library : result.diagnosis.libraries) add('l', library.path);
    for (const std::string& key : result.host_processors) add('h', key);
    if (result.has_other_devices) add('o', "");
    return text;
}

ProbeResult decode(std::string_view text) {
    ProbeResult result;
    for (const std::string_view field : split(text, separator)) {
        if (field.empty()) continue;
        const std::string value(field.substr(1));
        switch (field.front()) {
            case 'p': result.diagnosis.problem = static_cast<hal::Problem>(leading_integer(value).value_or(0)); break;
            case 'w': result.diagnosis.warnings.push_back(value); break;
            case 'l': result.diagnosis.libraries.push_back({.path = value}); break;
            case 'h': result.host_processors.push_back(value); break;
            default: result.has_other_devices = true;
        }
    }
    return result;
}

TrialResult run_child(std::string_view driver, const std::string& device, const IsolatedProbe& so_far,
                      milliseconds limit) {
    const std::string program = folder_part(own_library_path()) + "/muster-probe";
    std::vector<std::string> command{program, std::string(driver), device};
    for (const auto& [plugin, why] : so_far.bad_plugins) command.push_back(plugin);
    TrialResult trial = try_in_child(std::move(command), limit);
    if (trial.end == End::not_started) {
        log(LogLevel::warning,
            fmt::format("cannot run {} ({}), so the {} driver is used untried", program, trial.cause, driver));
    }
    return trial;
}

/// `task` is what the driver failed to do, such as "start".
hal::Diagnosis diagnosis_of(const TrialResult& trial, std::string_view driver, std::string_view task,
                            milliseconds limit) {
    const std::string& file = trial.stage.empty() ? trial.library : trial.stage;
    const std::string place = file.empty() ? "" : " in " + file;
    hal::Diagnosis diagnosis;
    if (trial.end == End::crashed) {
        diagnosis = {hal::Problem::crashed,
                     fmt::format("the {} driver crashed{} when asked to {} ({})", driver, place, task, trial.cause),
                     fmt::format("Reinstall or remove that driver, or leave {} out of MUSTER_DRIVERS.", driver)};
    } else {
        diagnosis = {
            hal::Problem::timed_out,
            fmt::format("the {} driver hung{}: it did not {} within {:g} s", driver, place, task,
                        std::chrono::duration<double>(limit).count()),
            fmt::format("Look for GPU errors with dmesg and restart the machine, raise MUSTER_PROBE_SECONDS if "
                        "it is only slow, or leave {} out of MUSTER_DRIVERS.",
                        driver)};
    }
    if (!file.empty()) {
        const std::string_view name = name_part(file);
        diagnosis.libraries.push_back({.family = std::string(name.substr(0, name.find(".so"))), .path = file});
    }
    return diagnosis;
}

void run_trial_kernel(Device& untried, const std::string& source) try {
    const auto device = untried.driver().open(untried.info());
    const auto launch = std::make_shared<hal::Launch>();
    launch->function = device->load(device->compile(source, "trial"), "trial");
    launch->parameters.resize(sizeof(std::int64_t));
    const hal::Command command{"trial", launch, {{.slot = 0, .writes = true}}};
    const hal::Address buffer{device->allocate(sizeof(std::int64_t))};
    if (buffer.buffer == nullptr) return;
    const auto queue = device->create_queue();
    queue->submit({&command, 1}, {&buffer, 1});
    queue->record()->wait();
    device->release(buffer.buffer, sizeof(std::int64_t));
} catch (const Error&) {
    // The parent survives an error too, and reports it when it meets it.
}

std::string answer_to(std::span<const std::string> arguments) {
    registry().isolate_probes(std::nullopt);
    const auto named = std::ranges::find(registry().probes(), arguments[0], &Probe::name);
    require(named != registry().probes().end(), "there is no driver '{}'", arguments[0]);
    Probe& probe = **named;
    const std::string& key = arguments[1];
    if (hal::PluginHost* host = probe.plugin_host()) {
        for (const std::string& plugin : arguments.subspan(2)) host->leave_out(plugin, {hal::Problem::crashed});
        host->try_plugins([](const std::string& plugin) { begin_trial_stage(plugin); });
        begin_trial_stage("");
        for (const auto& device : probe.devices()) {
            if (device->info().key != key) continue;
            begin_trial_stage("");
            run_trial_kernel(*device, host->trial_kernel());
        }
    }
    return encode(probe.result());
}

}  // namespace

milliseconds default_probe_limit(std::string_view driver) {
    const char* setting = std::getenv("MUSTER_PROBE_SECONDS");
    // These two wake every card as they start, which takes seconds for each that is cold.
    const bool wakes_cards = driver == "cuda" || driver == "hip";
    if (setting == nullptr || *setting == '\0') return std::chrono::seconds(wakes_cards ? 60 : 10);
    char* end = nullptr;
    const double seconds = std::strtod(setting, &end);
    require(*end == '\0' && seconds >= 0, "MUSTER_PROBE_SECONDS must be a number of seconds, not '{}'", setting);
    return probe_limit(seconds);
}

milliseconds probe_limit(double seconds) {
    constexpr double year = 365 * 86400;
    return milliseconds(static_cast<std::int64_t>(std::ceil(std::min(seconds, year) * 1e3)));
}

IsolatedProbe probe_in_child(std::string_view driver, milliseconds limit) {
    // Plugins start in one child, one after another, because some crash only beside others.
    for (IsolatedProbe probe;;) {
        const TrialResult trial = run_child(driver, "", probe, limit);
        if (trial.end == End::answered) probe.answer = decode(trial.answer);
        probe.child = trial.child;
        if (trial.end == End::answered || trial.end == End::not_started) return probe;

        hal::Diagnosis failure = diagnosis_of(trial, driver, "start", limit);
        if (trial.stage.empty()) {
            probe.failure = std::move(failure);
            return probe;
        }
        probe.bad_plugins.emplace_back(trial.stage, std::move(failure));
    }
}

void try_device_in_child(std::string_view driver, const IsolatedProbe& probe, const std::string& key,
                         milliseconds limit) {
    limit *= first_kernel_patience;
    const TrialResult trial = run_child(driver, key, probe, limit);
    if (trial.end != End::crashed && trial.end != End::timed_out) return;
    fail(ErrorCode::device_lost, "cannot use {}: {}", key,
         explanation(diagnosis_of(trial, driver, "run a kernel", limit)));
}

void serve_probe(std::span<const std::string> arguments) {
    serve_trial([&] { return answer_to(arguments); });
}

}  // namespace muster::runtime
