#include "runtime/rehearsal.hpp"

#include <fmt/core.h>

#include "base/child_trial.hpp"
#include "base/system_files.hpp"

namespace muster::runtime {
namespace {

// An outline travels as fields that each begin with a letter for their kind. Both ends are the same program.
constexpr char separator = '\0';

std::string encode(const Outline& outline) {
    std::string text;
    const auto add = [&](char kind, std::string_view value) { text.append(1, kind).append(value) += separator; };
    add('p', std::to_string(static_cast<int>(outline.diagnosis.problem)));
    add('r', outline.diagnosis.reason);
    add('a', outline.diagnosis.advice);
    for (const std::string& warning : outline.diagnosis.warnings) add('w', warning);
    for (const std::string& key : outline.host_processors) add('h', key);
    if (outline.has_other_devices) add('o', "");
    return text;
}

Outline decode(std::string_view text) {
    Outline outline;
    for (const std::string_view field : split(text, separator)) {
        if (field.empty()) continue;
        const std::string value(field.substr(1));
        switch (field.front()) {
            case 'p': outline.diagnosis.problem = static_cast<hal::Problem>(leading_integer(value).value_or(0)); break;
            case 'r': outline.diagnosis.reason = value; break;
            case 'a': outline.diagnosis.advice = value; break;
            case 'w': outline.diagnosis.warnings.push_back(value); break;
            case 'h': outline.host_processors.push_back(value); break;
            default: outline.has_other_devices = true;
        }
    }
    return outline;
}

}  // namespace

std::optional<Outline> outline_from_child(std::string_view driver, std::chrono::milliseconds limit,
                                          FunctionRef<Outline()> probe) {
    const TrialResult trial = try_in_child(limit, [&] { return encode(probe()); });
    if (trial.end == TrialResult::End::not_started) return std::nullopt;
    if (trial.end == TrialResult::End::answered) return decode(trial.answer);

    const std::string place = trial.library.empty() ? "" : " in " + trial.library;
    hal::Diagnosis diagnosis;
    if (trial.end == TrialResult::End::crashed) {
        diagnosis = {hal::Problem::crashed,
                     fmt::format("the {} driver crashed{} while it started ({})", driver, place, trial.cause),
                     fmt::format("Reinstall or remove that driver, or leave {} out of MUSTER_DRIVERS.", driver)};
    } else {
        diagnosis = {
            hal::Problem::timed_out,
            fmt::format("the {} driver hung{}: it did not start within {:g} s", driver, place,
                        std::chrono::duration<double>(limit).count()),
            fmt::format("Look for GPU errors with dmesg and restart the machine, raise MUSTER_PROBE_SECONDS if "
                        "it is only slow, or leave {} out of MUSTER_DRIVERS.",
                        driver)};
    }
    if (!trial.library.empty()) {
        const std::string file = trial.library.substr(trial.library.rfind('/') + 1);
        diagnosis.libraries.push_back({.family = file.substr(0, file.find(".so")), .path = trial.library});
    }
    return Outline{std::move(diagnosis)};
}

}  // namespace muster::runtime
