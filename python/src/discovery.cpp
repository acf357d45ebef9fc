#include "muster/discovery.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "convert.hpp"
#include "device_state.hpp"
#include "muster/cuda_library.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

nb::list monitor_entries() {
    nb::list entries;
    for (const MonitorEntry& entry : unlocked(monitor)) {
        nb::dict result;
        result["device"] = entry.device;
        result["name"] = printable(entry.name);
        result["pci_address"] = printable_or_none(entry.pci_address);
        result["status"] = to_dict(entry.status);
        entries.append(result);
    }
    return entries;
}

}  // namespace

void bind_discovery(nb::module_& module) {
    module.def("gpu_count", gpu_count, nb::call_guard<Unlocked>(), "The GPUs that 'auto' would use.");
    module.def(
        "cpu_only_reason", [] { return printable_or_none(unlocked(cpu_only_reason)); },
        "Why 'auto' would use the CPU alone; None if it would not.");
    module.def("isolate_probes", isolate_probes, "seconds"_a.none(),
               "Sets how long a driver may take to start in its child process; None loads drivers directly.");
    module.def("add_package_folders", add_package_folders, "folders"_a);
    module.def("monitor", monitor_entries, "The status of every device and card. It wakes no suspended card.");
    module.def("doctor_json", [] { return to_python(unlocked([] { return to_json(doctor()); })); });
}

}  // namespace muster::python
