#include "muster/planning.hpp"

#include <nanobind/stl/optional.h>

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "bindings.hpp"
#include "convert.hpp"
#include "device_list.hpp"
#include "muster/error.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

/// Takes floats too, because 8e9 is a natural way to write a size. It saturates.
std::uint64_t as_byte_count(nb::handle value, std::string_view what) {
    const double real = as_real(value, what);
    if (std::isnan(real) || real < 0)
        throw Error(ErrorCode::invalid_argument, std::string(what) + " must be at least 0");
    if (real >= 0x1p64) return std::numeric_limits<std::uint64_t>::max();
    return nb::cast<std::uint64_t>(checked(PyNumber_Long(value.ptr())));
}

std::vector<PlanDevice> as_plan_devices(nb::handle devices) {
    constexpr auto expected = "a list of (key, rate, budget_bytes)";
    if (devices.is_none() || nb::isinstance<nb::str>(devices)) {
        const std::string list = as_device_list(devices);
        return unlocked([&] { return plan_devices(DType::f32, list); });
    }
    if (!nb::isinstance<nb::iterable>(devices)) wrong_type("devices", expected, devices);
    std::vector<PlanDevice> result;
    for (const nb::handle entry : devices) {
        if (PySequence_Check(entry.ptr()) == 0 || nb::isinstance<nb::str>(entry) || nb::len(entry) != 3) {
            wrong_type("each of the devices", "(key, rate, budget_bytes)", entry);
        }
        const nb::object key = entry[0];
        const nb::object rate = entry[1];
        const nb::object budget = entry[2];
        result.push_back({nb::isinstance<Device>(key) ? as_device(key).key() : as_text(key, "a device's key"),
                          as_real(rate, "a rate")});
        if (!budget.is_none()) result.back().budget_bytes = as_byte_count(budget, "budget_bytes");
    }
    return result;
}

nb::object plan(nb::handle items, nb::handle devices, nb::handle fixed_bytes, nb::handle item_bytes) {
    const std::optional<BatchPlan> shares =
        plan_batch(as_integer(items, "items"), as_plan_devices(devices), as_byte_count(fixed_bytes, "fixed_bytes"),
                   as_byte_count(item_bytes, "item_bytes"));
    if (!shares) return nb::none();
    const nb::handle range(reinterpret_cast<PyObject*>(&PyRange_Type));
    nb::dict result;
    for (const PlanShare& share : *shares) {
        nb::list chunks;
        for (const ItemRange& chunk : share.chunks) chunks.append(range(chunk.begin, chunk.end));
        result[to_python(share.key)] = chunks;
    }
    return result;
}

struct Work {
    Work(nb::handle operations, nb::handle bytes_moved, nb::handle type, nb::handle resident_on)
        : flops(as_real(operations, "flops")),
          bytes(as_real(bytes_moved, "bytes_moved")),
          dtype(as_dtype(type)),
          home(as_device(resident_on)) {}

    double flops;
    double bytes;
    DType dtype;
    Device home;
};

nb::str best(nb::handle flops, nb::handle bytes_moved, nb::handle dtype, nb::handle devices, nb::handle resident_on) {
    const Work work(flops, bytes_moved, dtype, resident_on);
    const std::string list = as_device_list(devices);
    return to_python(unlocked([&] { return best_device(work.flops, work.bytes, work.dtype, list, work.home); }).key());
}

double predict(nb::handle device, nb::handle flops, nb::handle bytes_moved, nb::handle dtype, nb::handle resident_on) {
    const Work work(flops, bytes_moved, dtype, resident_on);
    const Device place = as_device(device);
    return unlocked([&] { return predict_seconds(place, work.flops, work.bytes, work.dtype, work.home); });
}

nb::list ranking(nb::handle dtype, nb::handle devices) {
    const DType type = as_dtype(dtype);
    const std::string list = as_device_list(devices);
    nb::list keys;
    for (const Device& device : unlocked([&] { return rank_devices(type, list); }))
        keys.append(to_python(device.key()));
    return keys;
}

nb::str fastest(nb::handle dtype, nb::handle devices) {
    const DType type = as_dtype(dtype);
    const std::string list = as_device_list(devices);
    return to_python(unlocked([&] { return fastest_device(type, list); }).key());
}

nb::dict measure(nb::handle devices, bool again) {
    const std::string list = as_device_list(devices);
    nb::list entries;
    for (const Calibration& device : unlocked([&] { return calibrate(list, again); })) {
        nb::dict entry;
        entry["key"] = to_python(device.key);
        entry["f32_gflops"] = device.f32_gflops;
        entry["f64_gflops"] = device.f64_gflops;
        entry["h2d_gb_s"] = device.h2d_gb_s;
        entry["d2h_gb_s"] = device.d2h_gb_s;
        entry["launch_us"] = device.launch_us;
        entry["break_even_flops"] = device.break_even_flops;
        entry["break_even_size"] = device.break_even_size;
        entry["error"] = device.error.empty() ? nb::none() : nb::object(printable(device.error));
        entries.append(entry);
    }
    nb::dict result;
    result["devices"] = entries;
    return result;
}

}  // namespace

void bind_planning(nb::module_& module) {
    module.def(
        "plan_batch", plan, "items"_a, "devices"_a = nb::none(), "fixed_bytes"_a = 0, "item_bytes"_a = 1,
        "Shares out items by rate among (key, rate, budget_bytes), or among this machine's devices. Returns each "
        "key's ranges, the fastest first, or None if nothing fits.");
    module.def("best_device", best, "flops"_a, "bytes_moved"_a, "dtype"_a = "float32", "devices"_a = nb::none(),
               "resident_on"_a = "cpu", "The key of the device on which this work is predicted to end soonest.");
    module.def("predict_seconds", predict, "device"_a, "flops"_a, "bytes_moved"_a, "dtype"_a = "float32",
               "resident_on"_a = "cpu", "Launch latency + bytes / link rate + work / compute rate.");
    module.def("rank_devices", ranking, "dtype"_a = "float32", "devices"_a = nb::none(),
               "The keys of the devices that compute in this type, the fastest first.");
    module.def("fastest_device", fastest, "dtype"_a = "float32", "devices"_a = nb::none(),
               "The first of rank_devices.");
    module.def("calibrate", measure, "devices"_a = nb::none(), "again"_a = false,
               "Each device's measured rates and break-even size, as the JSON of `muster calibrate`.");
}

}  // namespace muster::python
