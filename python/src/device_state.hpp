#pragma once

#include "bindings.hpp"

namespace muster::python {

/// What a device reports, its life cycle and raw memory, and the functions that look at all devices.
void bind_device_state(nb::module_& module, nb::class_<Device>& type);

}  // namespace muster::python
