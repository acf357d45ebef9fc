#include <nanobind/stl/optional.h>

#include "bindings.hpp"
#include "convert.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

nb::dict stats_of(nb::handle device) {
    const Device which = as_device(device);
    const MemoryStats stats = unlocked([&] { return memory_stats(which); });
    nb::dict result;
    result["active"] = stats.active;
    result["reserved"] = stats.reserved;
    result["peak_active"] = stats.peak_active;
    result["peak_reserved"] = stats.peak_reserved;
    result["pinned"] = stats.pinned;
    return result;
}

void trim_device(nb::handle device) {
    const std::optional<Device> which = as_optional_device(device);
    const Unlocked guard;
    trim(which);
}

void trim_when_idle(std::optional<double> seconds) {
    const Unlocked guard;
    set_idle_trim(seconds);
}

void limit_device(nb::handle device, nb::handle nbytes) {
    const Device which = as_device(device);
    const auto limit = nbytes.is_none() ? std::nullopt : std::optional(as_count(nbytes, "nbytes"));
    const Unlocked guard;
    set_memory_limit(which, limit);
}

}  // namespace

void bind_memory(nb::module_& module) {
    module.def("memory_stats", stats_of, "device"_a = nb::none(),
               "Bytes held by a device's allocator: active, reserved, peak_active and peak_reserved; and pinned, "
               "of the host's memory.");
    module.def(
        "reset_peak_stats", [](nb::handle device) { reset_peak_stats(as_device(device)); }, "device"_a = nb::none(),
        "Lowers both peaks to the current values.");
    module.def(
        "trim", trim_device, "device"_a = nb::none(),
        "Forgets the plans not in use, and returns unused memory to the system: one device's, or every device's.");
    module.def("set_idle_trim", trim_when_idle, "seconds"_a.none(),
               "A block that has been unused for this long, 10 seconds by default, is released. None means never.");
    module.def("set_memory_limit", limit_device, "device"_a, "nbytes"_a.none(),
               "Caps the bytes reserved on a device, in place of the default limit on each run; None undoes it.");
}

}  // namespace muster::python
