#include <algorithm>
#include <climits>

#include "convert.hpp"
#include "locked.hpp"
#include "pool_parts.hpp"

namespace muster::python {
namespace {

ExternalDevice as_external_device(nb::handle given) {
    ExternalDevice device{.key = as_text(given.attr("key"), "a device's key"),
                          .activate = as_callback(given.attr("activate")),
                          .synchronize = as_callback(given.attr("synchronize")),
                          .trim = as_callback(given.attr("trim")),
                          .close = as_callback(given.attr("close")),
                          .activate_each_task = nb::cast<bool>(given.attr("activate_each_task"))};
    if (given.attr("memory_used").is_none()) return device;
    device.memory_used = [probe = share(given.attr("memory_used"))]() -> std::optional<std::uint64_t> {
        const Locked locked;
        const nb::object bytes = call(*probe, nb::tuple());
        if (bytes.is_none()) return std::nullopt;
        return std::max<std::int64_t>(as_integer(bytes, "the memory used"), 0);
    };
    return device;
}

WarmupTask as_warmup(nb::handle fn, nb::handle scope) {
    const auto warm = [shared = share(fn)](const std::string& device, WarmupScope phase) {
        const Locked locked;
        nb::object result = call(*shared, nb::make_tuple(to_python(device), static_cast<int>(phase)));
        drop(result);
    };
    return {warm, static_cast<WarmupScope>(as_integer(scope, "a warm-up's scope"))};
}

ThreadHooks hooks_for(nb::handle start_thread) {
    const auto start = [shared = share(start_thread)](const std::string& name, std::function<void()> body) {
        const Locked locked;
        const nb::object target = nb::cpp_function([body = std::move(body)] { unlocked(body); });
        call(*shared, nb::make_tuple(to_python(name), target));
    };
    const auto poll = [] {
        const Locked locked;
        if (or_wait_for_exit(PyErr_CheckSignals) != 0) throw nb::python_error();
    };
    return {start, stop_keeping_interpreter_lock, poll};
}

}  // namespace

std::function<void()> as_callback(nb::handle callable) {
    if (callable.is_none()) return nullptr;
    return [shared = share(callable)] {
        const Locked locked;
        nb::object result = call(*shared, nb::tuple());
        drop(result);
    };
}

PoolOptions as_pool_options(nb::handle settings) {
    PoolOptions options{.trim_every = as_integer(settings["trim_every"], "trim_every"),
                        .trim_debounce_seconds = nb::cast<double>(settings["trim_debounce_seconds"]),
                        .trim_min_interval_seconds = nb::cast<double>(settings["trim_min_interval_seconds"]),
                        .pin_cpu_workers = nb::cast<bool>(settings["pin_cpu_workers"]),
                        .pin_accelerator_workers = nb::cast<bool>(settings["pin_accelerator_workers"]),
                        .hooks = hooks_for(settings["start_thread"])};
    for (const nb::handle device : settings["devices"]) {
        if (nb::isinstance<nb::str>(device)) {
            options.devices.emplace_back(as_text(device, "a device"));
        } else {
            options.devices.emplace_back(as_external_device(device));
        }
    }
    for (const auto [key, count] : nb::cast<nb::dict>(settings["workers"])) {
        const std::int64_t workers = std::clamp<std::int64_t>(as_integer(count, "a worker count"), INT_MIN, INT_MAX);
        options.workers[as_text(key, "a key of workers")] = static_cast<int>(workers);
    }
    for (const auto [name, warmup] : nb::cast<nb::dict>(settings["warmups"])) {
        options.warmups[as_text(name, "a key of warmups")] = as_warmup(warmup[0], warmup[1]);
    }
    return options;
}

}  // namespace muster::python
