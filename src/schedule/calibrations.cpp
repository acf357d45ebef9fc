#include "schedule/calibrations.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>
#include <memory>
#include <mutex>
#include <tuple>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "runtime/device.hpp"
#include "sys/disk_cache.hpp"
#include "sys/threads.hpp"

namespace muster::schedule {
namespace {

/// As they are saved, with spaces between. Any change needs a new number in the key.
constexpr std::array fields{&Rates::f32,      &Rates::f64,    &Rates::upload,
                            &Rates::download, &Rates::launch, &Rates::opening};

DiskCache disk() { return {"calibration", std::uint64_t{1} << 20U}; }

std::string to_text(const Rates& rates) {
    std::string text;
    for (const auto field : fields) text += fmt::format("{}{}", text.empty() ? "" : " ", rates.*field);
    return text;
}

std::optional<Rates> from_text(std::string_view text) {
    const auto words = split(text, ' ');
    if (words.size() != fields.size()) return std::nullopt;
    Rates rates;
    for (size_t i = 0; i < fields.size(); ++i) {
        const char* end = words[i].data() + words[i].size();
        if (std::from_chars(words[i].data(), end, rates.*fields[i]).ptr != end) return std::nullopt;
    }
    return rates.is_plausible() ? std::optional(rates) : std::nullopt;
}

/// One measurement runs at a time, because devices share cores and buses. A compiler may fork while this is held, so
/// it cannot be a mutex that `fork` waits for; a child gets a new one.
std::mutex& measuring() {
    static std::mutex* mutex = [] {
        call_in_forked_children([] { std::construct_at(&measuring()); });
        return new std::mutex;
    }();
    return *mutex;
}

}  // namespace

Calibrations::Calibrations(std::string version, Measure measure)
    : version_(std::move(version)), measure_(std::move(measure)) {}

std::string Calibrations::key_of(const runtime::Device& device) const {
    const hal::DeviceInfo& info = device.info();
    // A card keeps its figures when a visibility mask renumbers it.
    const std::string identity = info.uuid.value_or(info.pci_address.value_or(info.key));
    return fmt::format("rates 1\n{}\n{} {}\n{}\n{}\n{} units", version_, device.driver().name(), info.driver_version,
                       info.name, identity, info.compute_units.value_or(0));
}

std::optional<Rates> Calibrations::saved(const runtime::Device& device) {
    {
        const std::scoped_lock lock(mutex_);
        if (const auto found = known_.find(&device); found != known_.end()) return found->second;
    }
    const std::optional<std::string> text = disk().find(key_of(device));
    const std::scoped_lock lock(mutex_);
    return known_.try_emplace(&device, text ? from_text(*text) : std::nullopt).first->second;
}

Rates Calibrations::of(runtime::Device& device) {
    if (const auto rates = saved(device)) return *rates;
    const auto lock = lock_unless_cancelled(measuring());
    const auto measured_meanwhile = saved(device);
    return measured_meanwhile ? *measured_meanwhile : measure(device);
}

Rates Calibrations::measure_again(runtime::Device& device) {
    const std::scoped_lock lock(measuring());
    return measure(device);
}

Rates Calibrations::measure(runtime::Device& device) {
    Rates rates;
    try {
        rates = measure_(device);
        if (!rates.is_plausible()) fail(ErrorCode::device_error, "its figures are impossible: {}", to_text(rates));
    } catch (const Error& error) {
        rethrow_with(fmt::format("{} could not be calibrated:", device.info().key), error);
    }
    if (const auto earlier = saved(device); earlier && rates.opening == 0) rates.opening = earlier->opening;
    disk().store(key_of(device), to_text(rates));
    const std::scoped_lock lock(mutex_);
    known_[&device] = rates;
    return rates;
}

std::vector<Rated> rate_devices(Calibrations& calibrations, std::span<runtime::Device* const> devices) {
    std::vector<Rated> rated;
    std::exception_ptr first_failure;
    for (runtime::Device* device : devices) {
        try {
            rated.push_back({device, calibrations.of(*device)});
        } catch (const Error& error) {
            if (error.code() == ErrorCode::cancelled) throw;
            if (!first_failure) first_failure = std::current_exception();
            log(LogLevel::warning, error.what());
        }
    }
    if (rated.empty() && first_failure) std::rethrow_exception(first_failure);
    return rated;
}

void rank(std::vector<Rated>& devices, DType dtype) {
    std::erase_if(devices, [&](const Rated& each) { return each.rates.compute(dtype) == 0; });
    std::ranges::stable_sort(devices, std::greater(), [&](const Rated& each) {
        const hal::DeviceInfo& info = each.device->info();
        return std::tuple(each.rates.compute(dtype), info.memory_bytes.value_or(0), -info.ordinal);
    });
}

}  // namespace muster::schedule
