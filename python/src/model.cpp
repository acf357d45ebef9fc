#include "muster/model.hpp"

#include <algorithm>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "model_arguments.hpp"
#include "op_arguments.hpp"
#include "stopping.hpp"

namespace muster::python {
namespace {

nb::list texts(const std::vector<std::string>& values) { return list_of(values, printable); }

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
               nb::handle outputs, nb::handle pool, bool normalize, nb::handle cache) {
    ModelOptions options = as_model_options(devices, threads, precision, cache);
    options.outputs = output_names(outputs);
    options.pool = pool.is_none() ? std::string() : as_text(pool, "pool");
    options.normalize = normalize;
    new (self) Model(read_path_or_bytes(source, [&](const auto& from) { return Model(from, options); }));
}

/// A list is a sequence only where the model declares one, and otherwise the data of a tensor.
ModelValue as_input(const Model& model, const std::string& name, nb::handle value) {
    if (!value.is_none() && !nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value))
        return as_tensor(value);
    const auto declared = std::ranges::find(model.inputs(), name, &ValueInfo::name);
    const bool is_required = declared != model.inputs().end();
    if (value.is_none() && (!is_required || declared->is_optional)) return {};
    if (value.is_none() || !is_required || !declared->is_sequence) return as_tensor(value);
    std::vector<Tensor> items;
    for (const nb::handle item : value) items.push_back(as_tensor(item));
    return items;
}

/// For a model, or a session of it.
template <class Runner>
nb::dict run_on(const Model& model, const Runner& runner, nb::handle inputs, nb::handle out, bool to_host,
                nb::handle timeout, nb::handle cancel) {
    const NamedValues feeds = by_name(inputs, "inputs", "input", [&](const std::string& name, nb::handle value) {
        return as_input(model, name, value);
    });
    RunOptions options{.to_host = to_host};
    if (!out.is_none())
        options.out = by_name(out, "out", "output",
                              [](const std::string&, nb::handle value) { return as_writable(value, "out"); });
    const NamedValues results = Stopping(timeout, cancel).run([&](const StopOptions& stop) {
        options.timeout = stop.timeout;
        options.cancel = stop.cancel;
        options.should_stop = stop.should_stop;
        return runner.run_values(feeds, options);
    });

    const auto to_object = [&](const Tensor& tensor) { return to_host ? to_numpy(tensor) : nb::cast(tensor); };
    nb::dict arrays;
    for (const ValueInfo& output : model.outputs()) {
        const auto found = results.find(output.name);
        if (found == results.end()) continue;
        const nb::str name = to_python(output.name);
        const auto* tensor = std::get_if<Tensor>(&found->second);
        const auto* items = std::get_if<std::vector<Tensor>>(&found->second);
        arrays[name] = options.out.contains(output.name) ? nb::object(out[name])
                       : tensor != nullptr               ? to_object(*tensor)
                       : items != nullptr                ? nb::object(list_of(*items, to_object))
                                                         : nb::none();
    }
    return arrays;
}

/// The model tells which lists are sequences.
struct ModelSession {
    Model model;
    Session session;
};

ModelSession open_session(const Model& model, nb::handle device, nb::handle state) {
    SessionOptions options{.device = as_optional_device(device)};
    if (!state.is_none())
        options.state = by_name(state, "state", "output",
                                [](const std::string&, nb::handle input) { return as_text(input, "an input's name"); });
    return {model, unlocked([&] { return model.session(options); })};
}

template <class Class, class Run>
void define_run(Class& type, const Run& run) {
    type.def("run", run, "inputs"_a, nb::kw_only(), "out"_a = nb::none(), "to_host"_a = true, "timeout"_a = nb::none(),
             "cancel"_a = nb::none(),
             "Takes arrays or tensors by input name, and returns arrays by output name.\n\n"
             "A sequence is a list, and an empty optional is None. `out` has arrays or tensors to write outputs into. "
             "Without "
             "`to_host` the others are tensors on the device that ran. After `timeout` seconds, or once the "
             "CancelToken `cancel` "
             "is cancelled, it raises CancelledError.");
}

void warm(const Model& model, nb::handle shapes, nb::handle timeout, nb::handle cancel) {
    std::map<std::string, Shape> sizes;
    if (!shapes.is_none())
        sizes = by_name(shapes, "shapes", "input",
                        [](const std::string&, nb::handle shape) { return as_shape(shape, "a shape"); });
    Stopping(timeout, cancel).run([&](const StopOptions& stop) { model.warm(sizes, stop); });
}

nb::object last_report(const Model& model) {
    const std::optional<RunReport> report = model.report();
    return report ? nb::object(to_python(*report)) : nb::none();
}

nb::dict metadata_of(const Model& model) {
    nb::dict entries;
    for (const auto& [key, value] : model.metadata()) entries[to_python(key)] = to_python(value);
    return entries;
}

nb::dict header_of(const Model& model) {
    const ModelHeader& header = model.header();
    nb::dict result;
    result["producer"] = to_python(header.producer);
    result["domain"] = to_python(header.domain);
    result["description"] = to_python(header.description);
    result["version"] = header.version ? nb::object(nb::int_(*header.version)) : nb::none();
    result["graph_name"] = to_python(header.graph_name);
    result["graph_description"] = to_python(header.graph_description);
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
    result["values"] = list_of(summary.values, [](const GraphValue& value) {
        nb::dict entry;
        entry["name"] = to_python(value.info.name);
        entry["op"] = printable(value.op);
        entry["node"] = value.node.empty() ? nb::none() : nb::object(to_python(value.node));
        return entry;
    });
    result["splittable"] = summary.batch.obstacle.empty();
    result["batch"] = described(summary.batch);
    return result;
}

}  // namespace

nb::dict to_python(const RunReport& report) {
    nb::dict result;
    result["seconds"] = report.seconds;
    result["devices"] = list_of(report.devices, [](const RunReport::DeviceShare& share) {
        nb::dict entry;
        entry["key"] = to_python(share.key);
        entry["items"] = share.items;
        return entry;
    });
    result["skipped"] = texts(report.skipped);
    nb::list notes = texts(report.notes);
    notes.extend(texts(report.remarks));
    result["notes"] = notes;
    nb::dict seconds;
    for (const RunReport::DeviceShare& share : report.devices) seconds[to_python(share.key)] = share.seconds;
    result["device_seconds"] = seconds;
    return result;
}

void bind_model(nb::module_& module) {
    nb::class_<ValueInfo>(module, "ValueInfo", "An input or output as a model declares it.")
        .def_prop_ro("name", [](const ValueInfo& self) { return to_python(self.name); })
        .def_prop_ro("dtype", [](const ValueInfo& self) { return self.dtype ? to_python(*self.dtype) : nb::none(); })
        .def_prop_ro("shape", declared_shape, "For each axis a size, a name such as 'batch', or None.")
        .def_ro("is_sequence", &ValueInfo::is_sequence, "Whether it is a list of such tensors.")
        .def_ro("is_optional", &ValueInfo::is_optional, "Whether it may be None.")
        .def("__repr__",
             [](const ValueInfo& self) { return printable("<" + self.name + ": " + describe(self) + ">"); });

    nb::class_<ModelSession> session(
        module, "Session",
        "A model on one device, with state that stays there from run to run. For one thread at a time.");
    define_run(session, [](const ModelSession& self, nb::handle inputs, nb::handle out, bool to_host,
                           nb::handle timeout, nb::handle cancel) {
        return run_on(self.model, self.session, inputs, out, to_host, timeout, cancel);
    });
    session
        .def(
            "reset", [](const ModelSession& self) { self.session.reset(); }, nb::call_guard<Unlocked>(),
            "Forgets the state.")
        .def_prop_ro("device", [](const ModelSession& self) { return self.session.device(); })
        .def_prop_ro(
            "state",
            [](const ModelSession& self) {
                nb::dict names;
                for (const auto& [output, input] : self.session.state()) names[to_python(output)] = to_python(input);
                return names;
            },
            "The input that each of these outputs feeds in the next run.");

    nb::class_<Model> model(module, "Model", "An ONNX model, ready to run. Concurrent runs share its weights.");
    define_run(model, [](const Model& self, nb::handle inputs, nb::handle out, bool to_host, nb::handle timeout,
                         nb::handle cancel) { return run_on(self, self, inputs, out, to_host, timeout, cancel); });
    model
        .def("__init__", construct, "path_or_bytes"_a, "devices"_a = "auto", "threads"_a = nb::none(),
             "precision"_a = "standard", "outputs"_a = nb::none(), "pool"_a = nb::none(), "normalize"_a = false,
             "cache"_a = nb::none())
        .def_prop_ro(
            "devices", [](const Model& self) { return texts(self.devices()); }, "The keys that a run may use.")
        .def_prop_ro("inputs", [](const Model& self) { return value_infos(self.inputs()); })
        .def_prop_ro("outputs", [](const Model& self) { return value_infos(self.outputs()); })
        .def_prop_ro("metadata", metadata_of, "The file's metadata_props.")
        .def_prop_ro("header", header_of, "What else the file says about itself.")
        .def_prop_ro("report", last_report, "The calling thread's last successful run; None before the first.")
        .def_prop_ro(
            "overridable_inputs", [](const Model& self) { return value_infos(self.overridable_inputs()); },
            "Further inputs, whose initializers serve unless a run gives them.")
        .def("session", open_session, "device"_a = nb::none(), "state"_a = nb::none(),
             "A Session that shares the weights. `state` maps outputs to the inputs that they feed in the next run; by "
             "default present* feeds past*.")
        .def("warm", warm, "shapes"_a = nb::none(), nb::kw_only(), "timeout"_a = nb::none(), "cancel"_a = nb::none(),
             "Plans for these input shapes and prepares the weights, so that the first run is as quick as later ones.");

    module.def("inspect", summarise, "path"_a,
               "Describes a model without reading its weights. Unlike Model, it accepts unsupported operators.");
}

}  // namespace muster::python
