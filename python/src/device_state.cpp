#include "device_state.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "convert.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

nb::dict status_of(const Device& device) {
    return to_dict(unlocked([&] { return device.status(); }));
}

nb::dict metrics_of(const Device& device) {
    const DeviceMetrics metrics = unlocked([&] { return device.metrics(); });
    nb::dict result;
    result["operations"] = metrics.operations;
    result["failures"] = metrics.failures;
    result["operations_per_second"] = metrics.operations_per_second;
    result["error_rate"] = metrics.error_rate;
    result["latency_seconds"] = metrics.latency_seconds;
    result["throughput_bytes_per_second"] = metrics.throughput_bytes_per_second;
    result["bandwidth_bytes_per_second"] = metrics.bandwidth_bytes_per_second;
    result["utilization_percent"] = metrics.utilization_percent;
    result["power_watts"] = metrics.power_watts;
    result["temperature_celsius"] = metrics.temperature_celsius;
    return result;
}

nb::dict capabilities_of(const Device& device) {
    const Capabilities capabilities = unlocked([&] { return device.capabilities(); });
    nb::list dtypes;
    for (const DType dtype : capabilities.dtypes) dtypes.append(to_python(dtype));
    nb::list ops;
    for (const std::string_view name : capabilities.ops) ops.append(to_python(name));
    nb::dict result;
    result["dtypes"] = dtypes;
    result["ops"] = ops;
    result["max_rank"] = capabilities.max_rank;
    result["memory_bytes"] = capabilities.memory_bytes;
    result["compute_units"] = capabilities.compute_units;
    result["clock_mhz"] = capabilities.clock_mhz;
    result["power_limit_watts"] = capabilities.power_limit_watts;
    return result;
}

nb::object memory_usage_of(const Device& device) {
    const auto memory = unlocked([&] { return device.memory_usage(); });
    if (!memory) return nb::none();
    nb::dict result;
    result["used_bytes"] = memory->used_bytes;
    result["free_bytes"] = memory->free_bytes;
    result["total_bytes"] = memory->total_bytes;
    return result;
}

Allocation allocate_on(const Device& device, nb::handle nbytes) {
    const std::uint64_t bytes = as_count(nbytes, "nbytes");
    return unlocked([&] { return device.allocate(bytes); });
}

std::optional<std::uint64_t> budget_of(const Device& device) {
    return unlocked([&] { return device.budget_bytes(); });
}

double rate_of(const Device& device, nb::handle dtype) {
    const DType type = as_dtype(dtype);
    return unlocked([&] { return device.rate(type); });
}

nb::object execute_on(nb::handle device, nb::handle op, const nb::args& inputs, const nb::kwargs& attributes) {
    return nb::module_::import_("muster.ops").attr("run")(op, *inputs, "device"_a = device, **attributes);
}

void bind_allocation(nb::module_& module) {
    const auto address = [](const Allocation& self) {
        void* data = self.data();
        return data != nullptr ? std::optional(reinterpret_cast<std::uintptr_t>(data)) : std::nullopt;
    };
    nb::class_<Allocation>(module, "Allocation", "Raw device memory, which is freed with this object if not before.")
        .def_prop_ro("nbytes", &Allocation::size)
        .def_prop_ro("kind", [](const Allocation& self) { return self.kind() == MemoryKind::host ? "host" : "device"; })
        .def_prop_ro("device", &Allocation::device)
        .def_prop_ro("address", address, "For OpenCL, of the cl_mem. None once the memory has been freed.");
}

}  // namespace

nb::dict to_dict(const DeviceStatus& status) {
    const auto& memory = status.memory;
    nb::dict result;
    result["online"] = status.online;
    result["busy"] = status.busy;
    result["lost"] = status.lost;
    result["suspended"] = status.suspended;
    result["last_error"] = printable_or_none(status.last_error);
    result["memory_used_bytes"] = memory ? std::optional(memory->used_bytes) : std::nullopt;
    result["memory_free_bytes"] = memory ? std::optional(memory->free_bytes) : std::nullopt;
    result["memory_total_bytes"] = memory ? std::optional(memory->total_bytes) : std::nullopt;
    result["fragmentation"] = status.fragmentation;
    result["temperature_celsius"] = status.temperature_celsius;
    result["power_watts"] = status.power_watts;
    result["power_limit_watts"] = status.power_limit_watts;
    result["utilization_percent"] = status.utilization_percent;
    return result;
}

void bind_device_state(nb::module_& module, nb::class_<Device>& type) {
    bind_allocation(module);
    const nb::call_guard<Unlocked> waits;
    type.def_prop_ro("family", [](const Device& self) { return to_python(self.family()); })
        .def_prop_ro("architecture", [](const Device& self) { return printable_or_none(self.architecture()); })
        .def_prop_ro("uuid", [](const Device& self) { return printable_or_none(self.uuid()); })
        .def_prop_ro("pci_address", [](const Device& self) { return printable_or_none(self.pci_address()); })
        .def_prop_ro("integrated", &Device::integrated, "Whether its memory is the host's.")
        .def_prop_ro("budget_bytes", budget_of, "The memory that a batch is planned to fit in.")
        .def("rate", rate_of, "dtype"_a = "float32", "GFLOP/s of matmuls, measured at first need.")
        .def("compute_capability", &Device::compute_capability, "Major and minor; an error unless it is NVIDIA's.")
        .def("capabilities", capabilities_of, "The types and ops that work on it, and its hardware figures.")
        .def("status", status_of, "How it is doing now. A figure that cannot be read is None.")
        .def("metrics", metrics_of, "Counts of its work, and rates since the previous call.")
        .def("memory_usage", memory_usage_of, "Bytes used by all its users, free and in total; None if unknown.")
        .def("is_available", &Device::is_available, "Whether it takes work.")
        .def("has_context", &Device::has_context, waits, "Whether anyone in this process has a context on it.")
        .def("initialize", &Device::initialize, waits, "Does now what its first use would, or undoes a shutdown.")
        .def("shutdown", &Device::shutdown, waits, "Frees its raw allocations and cache, and refuses further work.")
        .def("reset", &Device::reset, waits, "Frees its raw allocations and cache, and clears its error.")
        .def("synchronize", &Device::synchronize, waits, "Waits for all the work queued on it.")
        .def("allocate", allocate_on, "nbytes"_a, "Memory straight from the driver, outside the cache.")
        .def("free", &Device::free, "allocation"_a, waits, "Frees an allocation of this device.")
        .def("execute", execute_on, "op"_a, "inputs"_a, "attributes"_a, "muster.ops.run on this device.");
}

}  // namespace muster::python
