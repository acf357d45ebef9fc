#include <nanobind/stl/optional.h>

#include "bindings.hpp"
#include "convert.hpp"
#include "device_state.hpp"
#include "muster/cpu.hpp"
#include "muster/error.hpp"
#include "muster/precision.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

nb::str key_of(const Device& device) { return to_python(device.key()); }

nb::object equals(const Device& device, nb::handle other) {
    if (nb::isinstance<Device>(other)) return nb::bool_(device == nb::cast<const Device&>(other));
    if (nb::isinstance<nb::str>(other)) return nb::bool_(key_of(device).equal(other));
    return nb::not_implemented();
}

nb::list all_devices() {
    nb::list result;
    for (const Device& device : unlocked(devices)) result.append(device);
    return result;
}

}  // namespace

void bind_devices(nb::module_& module) {
    nb::class_<Device> type(module, "Device", "A handle to a device. It compares equal to its key.");
    bind_device_state(module, type);
    type.def(
            "__init__", [](Device* self, nb::handle key) { new (self) Device(as_device(key)); }, "key"_a)
        .def_prop_ro("key", key_of)
        .def_prop_ro("name", [](const Device& self) { return printable(self.name()); })
        .def_prop_ro("memory_bytes", &Device::memory_bytes)
        .def_prop_ro("compute_units", &Device::compute_units)
        .def("__eq__", equals, "other"_a.none())
        .def("__hash__", [](const Device& self) { return nb::hash(key_of(self)); })
        .def("__reduce__",
             [](const Device& self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(key_of(self))); })
        .def("__str__", key_of)
        .def("__repr__", [](const Device& self) { return nb::str("Device({!r})").format(key_of(self)); });

    module.def("devices", all_devices, "Every usable device, the CPU first.");
    module.def("current_device", current_device, "Where the calling thread's new tensors go unless told otherwise.");
    module.def(
        "set_current_device", [](nb::handle device) { set_current_device(as_device(device)); }, "device"_a,
        "Changes the current device of the calling thread.");

    module.def(
        "cpu_mode", [] { return to_python(name_of(cpu_mode())); }, "How long idle CPU threads spin before they sleep.");
    module.def(
        "set_cpu_mode", [](nb::handle mode) { set_cpu_mode(parse_cpu_mode(as_text(mode, "mode"))); }, "mode"_a,
        "Takes 'balanced', 'performance' (spin longer) or 'efficiency' (never spin).");
    module.def(
        "set_op_precision",
        [](nb::handle precision) { set_op_precision(parse_precision(as_text(precision, "precision"))); }, "precision"_a,
        "For eager ops and later captures: 'strict' as at first, 'standard', or 'fast', which allows a card TF32.");
}

}  // namespace muster::python
