#include "muster/model.hpp"

#include <algorithm>
#include <limits>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "device_list.hpp"
#include "muster/error.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

nb::list texts(const std::vector<std::string>& values) { return list_of(values, printable); }

nb::list value_infos(const std::vector<ValueInfo>& values) {
    return list_of(values, [](const ValueInfo& value) { return nb::cast(value, nb::rv_policy::copy); });
}

nb::object declared_shape(const ValueInfo& value) {
    if (!value.shape) return nb::none();
    return nb::tuple(list_of(*value.shape, [](const Dimension& axis) -> nb::object {
        if (axis.size) return nb::int_(*axis.size);
        return axis.name.empty() ? nb::none() : nb::object(to_python(axis.name));
    }));
}

std::vector<std::string> output_names(nb::handle outputs) {
    if (outputs.is_none()) return {};
    if (nb::isinstance<nb::str>(outputs)) return {as_text(outputs, "outputs")};
    if (!nb::isinstance<nb::iterable>(outputs)) wrong_type("outputs", "a list of names", outputs);
    std::vector<std::string> names;
    for (const nb::handle name : outputs) names.push_back(as_text(name, "an output's name"));
    return names;
}

void construct(Model* self, nb::handle source, nb::handle devices, nb::handle threads, nb::handle precision,
               nb::handle outputs, nb::handle pool, bool normalize) {
    ModelOptions options{.devices = as_device_list(devices),
                         .precision = parse_precision(as_text(precision, "precision")),
                         .outputs = output_names(outputs),
                         .pool = pool.is_none() ? std::string() : as_text(pool, "pool"),
                         .normalize = normalize};
    if (!threads.is_none()) {
        using Limits = std::numeric_limits<int>;
        options.threads = std::clamp<std::int64_t>(as_integer(threads, "threads"), Limits::min(), Limits::max());
    }
    new (self) Model(read_path_or_bytes(source, [&](const auto& from) { return Model(from, options); }));
}

template <class Convert>
auto by_input_name(nb::handle mapping, std::string_view what, Convert convert) {
    if (!nb::hasattr(mapping, "items")) wrong_type(what, "a dict by input name", mapping);
    std::map<std::string, decltype(convert(mapping))> result;
    for (const nb::handle item : mapping.attr("items")()) {
        const std::string name = as_text(item[0], "an input's name");
        try {
            result.emplace(name, convert(item[1]));
        } catch (const Error& error) {
            throw Error(error.code(), "input '" + name + "': " + error.what());
        }
    }
    return result;
}

nb::dict run(const Model& model, nb::handle inputs) {
    const NamedTensors feeds = by_input_name(inputs, "inputs", as_tensor);
    const NamedTensors results = unlocked([&] { return model.run(feeds); });
    nb::dict arrays;
    for (const ValueInfo& output : model.outputs()) arrays[to_python(output.name)] = to_numpy(results.at(output.name));
    return arrays;
}

void warm(const Model& model, nb::handle shapes) {
    std::map<std::string, Shape> sizes;
    if (!shapes.is_none())
        sizes = by_input_name(shapes, "shapes", [](nb::handle shape) { return as_shape(shape, "a shape"); });
    const Unlocked guard;
    model.warm(sizes);
}

nb::object last_report(const Model& model) {
    const std::optional<RunReport> report = model.report();
    if (!report) return nb::none();
    nb::dict result;
    result["seconds"] = report->seconds;
    result["devices"] = list_of(report->devices, [](const RunReport::DeviceShare& share) {
        nb::dict entry;
        entry["key"] = to_python(share.key);
        entry["items"] = share.items;
        return entry;
    });
    result["skipped"] = texts(report->skipped);
    nb::list notes = texts(report->notes);
    notes.extend(texts(report->remarks));
    result["notes"] = notes;
    nb::dict seconds;
    for (const RunReport::DeviceShare& share : report->devices) seconds[to_python(share.key)] = share.seconds;
    result["device_seconds"] = seconds;
    return result;
}

nb::dict described(const BatchSplit& batch) {
    nb::dict result;
    result["inputs"] = texts(batch.inputs);
    result["fixed_rows"] = batch.fixed_rows ? nb::object(nb::int_(*batch.fixed_rows)) : nb::none();
    result["obstacle"] = batch.obstacle.empty() ? nb::none() : nb::object(printable(batch.obstacle));
    return result;
}

nb::dict summarise(nb::handle path) {
    const std::filesystem::path file = as_path(path, "path");
    const ModelSummary summary = unlocked([&] { return inspect(file); });
    nb::dict ops;
    for (const auto& [name, count] : summary.ops) ops[printable(name)] = count;
    nb::dict result;
    result["producer"] = printable(summary.producer);
    result["ir_version"] = summary.ir_version;
    result["opset"] = summary.opset;
    result["weight_bytes"] = summary.weight_bytes;
    result["inputs"] = value_infos(summary.inputs);
    result["outputs"] = value_infos(summary.outputs);
    result["ops"] = ops;
    result["unsupported_ops"] = texts(summary.unsupported_ops);
    result["splittable"] = summary.batch.obstacle.empty();
    result["batch"] = described(summary.batch);
    return result;
}

}  // namespace

void bind_model(nb::module_& module) {
    nb::class_<ValueInfo>(module, "ValueInfo", "An input or output as a model declares it.")
        .def_prop_ro("name", [](const ValueInfo& self) { return to_python(self.name); })
        .def_prop_ro("dtype", [](const ValueInfo& self) { return self.dtype ? to_python(*self.dtype) : nb::none(); })
        .def_prop_ro("shape", declared_shape, "For each axis a size, a name such as 'batch', or None.")
        .def("__repr__",
             [](const ValueInfo& self) { return printable("<" + self.name + ": " + describe(self) + ">"); });

    nb::class_<Model>(module, "Model", "An ONNX model, ready to run. Concurrent runs share its weights.")
        .def("__init__", construct, "path_or_bytes"_a, "devices"_a = "auto", "threads"_a = nb::none(),
             "precision"_a = "standard", "outputs"_a = nb::none(), "pool"_a = nb::none(), "normalize"_a = false)
        .def_prop_ro(
            "devices", [](const Model& self) { return texts(self.devices()); }, "The keys that a run may use.")
        .def_prop_ro("inputs", [](const Model& self) { return value_infos(self.inputs()); })
        .def_prop_ro("outputs", [](const Model& self) { return value_infos(self.outputs()); })
        .def_prop_ro("report", last_report, "The calling thread's last successful run; None before the first.")
        .def("run", run, "inputs"_a, "Takes arrays or tensors by input name, and returns arrays by output name.")
        .def("warm", warm, "shapes"_a = nb::none(),
             "Plans for these input shapes and prepares the weights, so that the first run is as quick as later ones.");

    module.def("inspect", summarise, "path"_a,
               "Describes a model without reading its weights. Unlike Model, it accepts unsupported operators.");
}

}  // namespace muster::python
