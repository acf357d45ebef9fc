// Sweeps. The janitor never joins the queue of writers, as tasks may await each other in ways that the pool cannot
// see. It takes a device whenever that is free, and holds new tasks back only in short turns.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "pool/core.hpp"
#include "pool/reports.hpp"
#include "trace/span.hpp"

namespace muster::pool {
namespace {

// Each turn that fails is twice as long as the last, so that longer tasks drain too, and leaves the device alone for
// four times its length: tasks lose a fifth of the time at most.
constexpr std::chrono::milliseconds first_patience{50};
constexpr std::chrono::milliseconds most_patience{400};
constexpr int rest_per_turn = 4;

}  // namespace

struct Core::Sweep {
    SweepReport report;
    Time start;
    std::exception_ptr first_error;

    bool has_begun() const { return !report.devices.empty(); }
};

void Core::pause_trimming() {
    const Lock lock = enter();
    ++pauses_;
    janitor_alarm_.notify_one();
}

void Core::resume_trimming() {
    if (is_inherited()) return;
    const Lock lock(mutex_);
    if (--pauses_ == 0) janitor_alarm_.notify_one();
}

void Core::count_towards_trim(DeviceState& device) {
    if (!has_janitor_ || !device.plan->is_accelerator()) return;
    if (++device.since_trim < trim_every_ || device.triggered) return;
    device.triggered = clock_->now();
    janitor_alarm_.notify_one();
}

bool Core::janitor_wants(const DeviceState& device) const {
    return janitor_waits_ && device.due && (device.insisting || device.is_free());
}

std::optional<Time> Core::next_sweep() const {
    std::optional<Time> start;
    for (const DeviceState& device : devices_) {
        if (device.triggered && !device.due)
            start = std::min(*device.triggered + debounce_, start.value_or(Time::max()));
    }
    if (start && last_sweep_end_) start = std::max(*start, *last_sweep_end_ + min_interval_);
    return start;
}

void Core::take_turns(Time now) {
    for (DeviceState& device : devices_) {
        if (!device.due || now < device.turn_ends) continue;
        device.insisting = !device.insisting;
        if (device.insisting)
            device.patience = std::clamp<Duration>(2 * device.patience, first_patience, most_patience);
        device.turn_ends = now + device.patience * (device.insisting ? 1 : rest_per_turn);
    }
}

void Core::keep_house() {
    rest();
    Lock lock(mutex_);
    janitor_ = std::this_thread::get_id();
    for (Sweep sweep; !stopping_ || sweep.has_begun();) {
        const Time now = clock_->now();
        const bool on_duty = pauses_ == 0 && !stopping_;
        if (on_duty && !sweep.has_begun() && next_sweep().value_or(Time::max()) <= now) {
            for (DeviceState& device : devices_) {
                if (!device.plan->is_accelerator() || std::exchange(device.due, true)) continue;
                device.insisting = false;
                device.patience = {};
                device.turn_ends = now;
            }
        }
        if (on_duty) take_turns(now);

        const auto is_ready = [&](const DeviceState& device) { return on_duty && device.due && device.is_free(); };
        const auto is_expected = [&](const DeviceState& device) {
            return on_duty && device.due && device.insisting && device.patience == first_patience;
        };
        if (const auto ready = std::ranges::find_if(devices_, is_ready); ready != devices_.end()) {
            ready->writer = janitor_;
            ready->writer_depth = 1;
            trim_and_release(*ready, sweep, lock);
            const Duration away = clock_->now() - now;
            for (DeviceState& device : devices_) device.turn_ends += away;
        } else if (sweep.has_begun() && std::ranges::none_of(devices_, is_expected)) {
            // A device that is still busy gets a pass of its own later, and so does not hold up the others' next.
            report(sweep, lock);
        } else {
            std::optional<Time> until = on_duty && !sweep.has_begun() ? next_sweep() : std::nullopt;
            for (const DeviceState& device : devices_) {
                if (on_duty && device.due) until = std::min(device.turn_ends, until.value_or(Time::max()));
            }
            janitor_waits_ = on_duty;
            advance();
            clock_->sleep(janitor_alarm_, lock, until);
            janitor_waits_ = false;
        }
    }
    advance();
    retire(janitor_gone_, lock);
    janitor_ = {};
}

/// The calling thread holds the device's exclusive lock.
void Core::trim_and_release(DeviceState& device, Sweep& sweep, Lock& lock) {
    const ExternalDevice& callbacks = device.plan->callbacks;
    if (!sweep.has_begun()) sweep.start = clock_->now();
    advance();
    lock.unlock();

    SweepReport::Device entry{callbacks.key};
    const auto trim = [&] {
        trace::Span span("sweep", "trim");
        span.with("device", callbacks.key);
        if (callbacks.trim) callbacks.trim();
    };
    if (std::exception_ptr error = attempt(trim)) {
        entry.error = message_of(error);
        if (!sweep.first_error) sweep.first_error = std::move(error);
    }
    entry.bytes_used = probe_memory(device);
    sweep.report.devices.push_back(std::move(entry));

    lock.lock();
    device.since_trim = 0;
    device.triggered.reset();
    device.due = false;
    const int index = device.lanes[0]->plan->device;
    let_go({&index, 1}, true, std::this_thread::get_id());
    advance();
}

/// Leaves `sweep` as new.
void Core::report(Sweep& sweep, Lock& lock) {
    const Time now = clock_->now();
    sweep.report.number = ++passes_;
    sweep.report.duration = now - sweep.start;
    if (last_sweep_end_) sweep.report.since_previous = std::max(sweep.start - *last_sweep_end_, Duration::zero());
    sweep.report.when = std::chrono::system_clock::now();
    last_sweep_end_ = now;
    const std::string line = last_sweep_ = to_string(sweep.report);
    advance();
    lock.unlock();

    const auto failed = [](const SweepReport::Device& device) { return device.error.has_value(); };
    log(std::ranges::any_of(sweep.report.devices, failed) ? LogLevel::warning : LogLevel::info, line);
    if (log_enabled(LogLevel::debug)) log(LogLevel::debug, "after the sweep:\n" + muster::to_string(snapshot()));
    sweep = {};
    lock.lock();
}

void Core::trim_all() {
    Sweep sweep;
    for (int index = 0; index < std::ssize(devices_); ++index) {
        if (!devices_[index].plan->is_accelerator()) continue;
        acquire({&index, 1}, LockMode::exclusive);
        Lock lock(mutex_);
        trim_and_release(devices_[index], sweep, lock);
    }
    if (!sweep.has_begun()) return;
    const std::exception_ptr error = sweep.first_error;
    Lock lock(mutex_);
    report(sweep, lock);
    if (error) std::rethrow_exception(error);
}

void Core::synchronize_all() {
    refuse_if_inherited();
    std::exception_ptr first_error;
    for (const PhysicalDevice& device : roster_.devices()) {
        const auto error = device.callbacks.synchronize ? attempt(device.callbacks.synchronize) : nullptr;
        if (!first_error) first_error = error;
    }
    if (first_error) std::rethrow_exception(first_error);
}

std::optional<std::uint64_t> Core::probe_memory(DeviceState& device) {
    const ExternalDevice& callbacks = device.plan->callbacks;
    const std::scoped_lock lock(probes_mutex_);
    std::optional<std::uint64_t> bytes;
    if (probes_closed_ || device.probe_failed || !callbacks.memory_used) return bytes;
    if (const auto error = attempt([&] { bytes = callbacks.memory_used(); })) {
        device.probe_failed = true;
        log(LogLevel::info, fmt::format("cannot read the memory use of {}: {}", callbacks.key, message_of(error)));
    }
    return bytes;
}

void Core::close_probes() {
    const std::scoped_lock lock(probes_mutex_);
    probes_closed_ = true;
    for (const PhysicalDevice& device : roster_.devices()) {
        if (const auto error = device.callbacks.close ? attempt(device.callbacks.close) : nullptr) {
            log(LogLevel::warning, fmt::format("closing {} failed: {}", device.key(), message_of(error)));
        }
    }
}

}  // namespace muster::pool
