#pragma once

#include "bindings.hpp"
#include "muster/device_state.hpp"

namespace muster::python {

nb::dict to_dict(const DeviceStatus& status);

/// What a device reports, its life cycle and raw memory.
void bind_device_state(nb::module_& module, nb::class_<Device>& type);

}  // namespace muster::python
