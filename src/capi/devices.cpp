#include "muster/c/devices.h"
#include "capi/boundary.hpp"
#include "capi/figures.hpp"
#include "muster/version.hpp"

using namespace muster;
using namespace muster::capi;

// The view is of a literal, and so is terminated.
const char* muster_version() { return version().data(); }

muster_error* muster_device_count(int* out) {
    return give(__func__, out, [] { return static_cast<int>(devices().size()); });
}

muster_error* muster_device_at(int index, muster_device_info* out) {
    return give(__func__, out, [&] {
        const Device device = choice(devices(), index, "index");
        return muster_device_info{sized(out, "the output").size, device.key().c_str(), device.name().c_str(),
                                  or_unknown(device.memory_bytes()), or_unknown(device.compute_units())};
    });
}

muster_error* muster_current_device(const char** key) {
    return give(__func__, key, [] { return current_device().key().c_str(); });
}

muster_error* muster_set_current_device(const char* key) {
    return guard(__func__, [&] { set_current_device(device_from(key)); });
}
