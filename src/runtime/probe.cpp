#include "runtime/probe.hpp"

#include <tuple>

#include "base/error.hpp"
#include "base/fork_depth.hpp"
#include "base/log.hpp"
#include "runtime/health.hpp"
#include "runtime/rehearsal.hpp"

namespace muster::runtime {

using hal::Problem;

struct Probe::Findings {
    hal::Diagnosis diagnosis;
    std::vector<std::unique_ptr<Device>> devices;
    int depth = fork_depth();
};

Probe::Probe(std::unique_ptr<hal::Driver> driver, bool is_enabled, std::string root)
    : driver_(std::move(driver)), is_enabled_(is_enabled), root_(std::move(root)) {}

Probe::~Probe() {
    delete findings_.load();
    delete rehearsal_.load();
}

void Probe::isolate(std::optional<std::chrono::milliseconds> limit) { limit_ms_ = limit ? limit->count() : 0; }

void Probe::rehearse() {
    const std::chrono::milliseconds limit(limit_ms_);
    if (limit.count() <= 0 || is_host() || !is_enabled_ || claimed_at_depth_ != 0 || rehearsal_ != nullptr) return;
    auto outline = outline_from_child(name(), limit, [&] {
        limit_ms_ = 0;
        return own_outline();
    });
    if (!outline) return;
    auto kept = std::make_unique<Outline>(*std::move(outline));
    const Outline* none = nullptr;
    if (rehearsal_.compare_exchange_strong(none, kept.get())) std::ignore = kept.release();
}

const Probe::Findings& Probe::findings() {
    if (const Findings* done = findings_) return *done;
    rehearse();
    const int depth = fork_depth();
    for (;;) {
        int claimed = claimed_at_depth_;
        if (const Findings* done = findings_) return *done;
        if (claimed == depth) {
            claimed_at_depth_.wait(depth);
            continue;
        }
        if (!claimed_at_depth_.compare_exchange_strong(claimed, depth)) continue;

        // A claim from another depth was made by a thread of the parent, which is not here to finish.
        const bool was_interrupted = claimed != 0 && is_enabled_ && !is_host();
        const auto end_claim = [&](int value) {
            claimed_at_depth_ = value;
            claimed_at_depth_.notify_all();
        };
        try {
            findings_ = was_interrupted ? new Findings{forked_diagnosis(name())} : examine().release();
        } catch (...) {
            end_claim(claimed);
            throw;
        }
        end_claim(-1);
        return *findings_;
    }
}

std::unique_ptr<Probe::Findings> Probe::examine() {
    auto found = std::make_unique<Findings>();
    hal::Diagnosis& diagnosis = found->diagnosis;
    const Outline* rehearsal = rehearsal_;
    std::vector<hal::DeviceInfo> infos;
    if (!is_enabled_) {
        diagnosis = {Problem::disabled, "MUSTER_DRIVERS leaves it out",
                     fmt::format("Add {} to that variable, or unset it.", name())};
    } else if (rehearsal != nullptr && is_fatal(rehearsal->diagnosis.problem)) {
        diagnosis = rehearsal->diagnosis;
    } else {
        infos = driver_->enumerate();
        driver_->diagnose(diagnosis);
    }
    if (diagnosis.problem == Problem::none && infos.empty()) {
        diagnosis.problem = Problem::no_devices;
        diagnosis.reason = "it lists no devices";
    }
    if (diagnosis.problem != Problem::none) infos.clear();

    std::vector<std::string> lines;
    for (hal::DeviceInfo& info : infos) {
        lines.push_back(fmt::format("found {}: {}", info.key, info.name));
        found->devices.push_back(std::make_unique<Device>(*driver_, std::move(info), root_));
    }
    announce(diagnosis, lines);
    return found;
}

void Probe::announce(const hal::Diagnosis& diagnosis, const std::vector<std::string>& devices) {
    if (is_announced_.exchange(true)) return;
    log(LogLevel::info, diagnosis.problem == Problem::none
                            ? fmt::format("{} is enabled", name())
                            : fmt::format("{} is disabled: {}", name(), diagnosis.reason));
    for (const std::string& line : devices) log(LogLevel::info, line);
}

const std::vector<std::unique_ptr<Device>>& Probe::devices() {
    static constinit const std::vector<std::unique_ptr<Device>> none;
    const Findings& found = findings();
    return is_withdrawn_ || (found.depth != fork_depth() && !is_host()) ? none : found.devices;
}

hal::Diagnosis Probe::diagnose() {
    const Findings& found = findings();
    if (found.devices.empty() || is_host()) return found.diagnosis;
    hal::Diagnosis diagnosis;
    if (found.depth != fork_depth()) {
        diagnosis = forked_diagnosis(name());
        diagnosis.version = found.diagnosis.version;
        diagnosis.libraries = found.diagnosis.libraries;
        return diagnosis;
    }
    driver_->diagnose(diagnosis);
    is_withdrawn_ = diagnosis.problem != Problem::none;
    return diagnosis;
}

Outline Probe::own_outline() {
    Outline outline{diagnose()};
    for (const auto& device : findings().devices) {
        if (device->info().is_host_processor) {
            outline.host_processors.push_back(device->info().key);
        } else {
            outline.has_other_devices = true;
        }
    }
    return outline;
}

Outline Probe::outline() {
    rehearse();
    const Outline* rehearsal = rehearsal_;
    if (is_done() || rehearsal == nullptr || rehearsal->has_other_devices) return own_outline();
    std::vector<std::string> lines;
    for (const std::string& key : rehearsal->host_processors) lines.push_back("found " + key);
    announce(rehearsal->diagnosis, lines);
    return *rehearsal;
}

std::string explanation(const hal::Diagnosis& diagnosis) {
    if (diagnosis.advice.empty()) return diagnosis.reason;
    return fmt::format("{}{} {}", diagnosis.reason, diagnosis.reason.ends_with('.') ? "" : ".", diagnosis.advice);
}

}  // namespace muster::runtime
