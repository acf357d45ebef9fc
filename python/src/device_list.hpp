#pragma once

#include <string>

#include "convert.hpp"

namespace muster::python {

/// Keys joined by commas, from such a text, a Device or an iterable of either kind. None is "auto".
inline std::string as_device_list(nb::handle devices) {
    if (devices.is_none()) return "auto";
    if (nb::isinstance<nb::str>(devices)) return as_text(devices, "devices");
    if (!nb::isinstance<nb::iterable>(devices)) return as_device(devices).key();
    std::string keys;
    for (const nb::handle device : devices) keys += (keys.empty() ? "" : ",") + as_device(device).key();
    return keys;
}

}  // namespace muster::python
