#include "runtime/probe.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "runtime/health.hpp"
#include "runtime/isolated_probe.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"
#include "sys/threads.hpp"

namespace muster::runtime {

using hal::Problem;

namespace {

/// Whether all is well, and there are only the host's own cores. A child cannot speak for a library that this process
/// has loaded already, which may be another file.
bool is_conclusive(const ProbeResult& answer) {
    const hal::Diagnosis& diagnosis = answer.diagnosis;
    const auto is_loaded_here = [](const hal::LibrarySearch& library) {
        return !library.path.empty() && SharedLibrary::already_loaded(std::string(name_part(library.path)));
    };
    return diagnosis.problem == Problem::none && diagnosis.warnings.empty() && !answer.has_other_devices &&
           std::ranges::none_of(diagnosis.libraries, is_loaded_here);
}

}  // namespace

struct Probe::Findings {
    hal::Diagnosis diagnosis;
    std::vector<std::unique_ptr<Device>> devices;
    int depth = fork_depth();
};

/// Has a child run a kernel on a GPU before it is opened here: a plugin that lists a card well may still crash in its
/// compiler. The host's own cores are spared that, since nothing uses them unasked.
class Probe::CautiousDriver final : public hal::Driver {
public:
    explicit CautiousDriver(Probe& probe) : probe_(probe), driver_(*probe.driver_) {}

    std::string_view name() const override { return driver_.name(); }
    std::vector<hal::DeviceInfo> enumerate() override { return driver_.enumerate(); }
    void diagnose(hal::Diagnosis& diagnosis) override { driver_.diagnose(diagnosis); }
    bool has_context(const hal::DeviceInfo& device) override { return driver_.has_context(device); }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        const IsolatedProbe* isolated = probe_.isolated_;
        if (!device.is_host_processor && isolated != nullptr && isolated->answer && probe_.limit().count() > 0) {
            try_device_in_child(name(), *isolated, device.key, probe_.limit());
        }
        return driver_.open(device);
    }

private:
    Probe& probe_;
    hal::Driver& driver_;
};

Probe::Probe(std::unique_ptr<hal::Driver> driver, bool is_enabled, std::string root)
    : driver_(std::move(driver)), is_enabled_(is_enabled), root_(std::move(root)) {
    if (plugin_host() != nullptr) cautious_ = std::make_unique<CautiousDriver>(*this);
}

Probe::~Probe() {
    delete findings_.load();
    delete isolated_.load();
}

void Probe::isolate(std::optional<std::chrono::milliseconds> limit) { limit_ms_ = limit ? limit->count() : 0; }

std::chrono::milliseconds Probe::limit() const {
    const std::chrono::milliseconds chosen(limit_ms_);
    return chosen.count() < 0 ? default_probe_limit(name()) : chosen;
}

std::shared_ptr<void> Probe::try_in_isolation() {
    if (is_host() || !is_enabled_ || claimed_at_depth_ != 0 || isolated_ != nullptr) return nullptr;
    const std::chrono::milliseconds time = limit();
    if (time.count() == 0) return nullptr;
    auto kept = std::make_unique<IsolatedProbe>(probe_in_child(name(), time));
    std::shared_ptr<void> child = std::move(kept->child);
    const IsolatedProbe* none = nullptr;
    if (isolated_.compare_exchange_strong(none, kept.get())) std::ignore = kept.release();
    return child;
}

const Probe::Findings& Probe::findings() {
    if (const Findings* done = findings_) return *done;
    const std::shared_ptr<void> child = try_in_isolation();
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
    const IsolatedProbe* isolated = isolated_;
    std::vector<hal::DeviceInfo> infos;
    if (!is_enabled_) {
        diagnosis = {Problem::disabled, "MUSTER_DRIVERS leaves it out",
                     fmt::format("Add {} to that variable, or unset it.", name())};
    } else if (isolated != nullptr && isolated->failure) {
        diagnosis = *isolated->failure;
    } else {
        if (isolated != nullptr) {
            for (const auto& [plugin, why] : isolated->bad_plugins) plugin_host()->leave_out(plugin, why);
        }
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
        found->devices.push_back(std::make_unique<Device>(cautious_ ? *cautious_ : *driver_, std::move(info), root_));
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

ProbeResult Probe::result() {
    const std::shared_ptr<void> child = try_in_isolation();
    const IsolatedProbe* isolated = isolated_;
    if (!is_done() && isolated != nullptr && isolated->answer && is_conclusive(*isolated->answer)) {
        std::vector<std::string> lines;
        for (const std::string& key : isolated->answer->host_processors) lines.push_back("found " + key);
        announce(isolated->answer->diagnosis, lines);
        return *isolated->answer;
    }
    ProbeResult result{diagnose()};
    for (const auto& device : findings().devices) {
        if (device->info().is_host_processor) {
            result.host_processors.push_back(device->info().key);
        } else {
            result.has_other_devices = true;
        }
    }
    return result;
}

std::string explanation(const hal::Diagnosis& diagnosis) {
    if (diagnosis.advice.empty()) return diagnosis.reason;
    return fmt::format("{}{} {}", diagnosis.reason, diagnosis.reason.ends_with('.') ? "" : ".", diagnosis.advice);
}

}  // namespace muster::runtime
