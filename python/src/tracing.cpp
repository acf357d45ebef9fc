#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "muster/error.hpp"
#include "muster/event.hpp"
#include "muster/graph.hpp"
#include "muster/profile.hpp"
#include "muster/recorder.hpp"
#include "muster/trace.hpp"
#include "stopping.hpp"

namespace muster::python {
namespace {

/// A Python callable that any thread may copy or drop. Once the interpreter has gone, it is left alone.
std::shared_ptr<const nb::object> share(nb::handle callable, std::string_view what) {
    if (PyCallable_Check(callable.ptr()) == 0) wrong_type(what, "callable", callable);
    return {new nb::object(nb::borrow(callable)), [](nb::object* object) {
                if (Py_IsInitialized() != 0) {
                    const nb::gil_scoped_acquire locked;
                    object->reset();
                }
                object->release();
                delete object;
            }};
}

nb::list tensor_list(const std::vector<Tensor>& tensors) {
    return list_of(tensors, [](const Tensor& tensor) { return nb::cast(tensor); });
}

std::vector<Tensor> as_tensors(nb::handle values) {
    std::vector<Tensor> tensors;
    for (const nb::handle value : values) tensors.push_back(as_tensor(value));
    return tensors;
}

Graph capture_flat(nb::handle function, nb::handle examples) {
    const std::vector<Tensor> tensors = as_tensors(examples);
    const auto call = [&](const std::vector<Tensor>& inputs) {
        const nb::gil_scoped_acquire locked;
        return as_tensors(function(*tensor_list(inputs)));
    };
    return unlocked([&] { return capture(call, tensors); });
}

nb::list replay(const Graph& graph, nb::handle inputs, nb::handle timeout, nb::handle cancel) {
    const std::vector<Tensor> tensors = as_tensors(inputs);
    return tensor_list(Stopping(timeout, cancel).run([&](const StopOptions& stop) { return graph(tensors, stop); }));
}

nb::dict summarize_trace(nb::handle path) {
    const std::filesystem::path file = as_path(path, "path");
    const Trace trace = unlocked([&] { return Trace(file); });
    const auto total = [](const TraceSummary::Total& each) {
        nb::dict entry;
        entry["name"] = printable(each.name);
        entry["count"] = each.count;
        entry["total_us"] = each.time;
        return entry;
    };
    const TraceSummary& summary = trace.summary();
    nb::dict result;
    result["critical_path"] = list_of(summary.critical_path, [](const auto& span) { return printable(span.name); });
    result["critical_path_us"] = summary.critical_time;
    result["ops"] = list_of(summary.ops, total);
    result["nodes"] = list_of(summary.nodes, total);
    result["devices"] = list_of(summary.devices, [](const TraceSummary::DeviceTime& device) {
        nb::dict entry;
        entry["key"] = printable(device.key);
        entry["busy_us"] = device.busy;
        entry["idle_us"] = device.idle;
        return entry;
    });
    result["dropped_events"] = summary.dropped;
    result["notes"] = list_of(summary.notes, printable);
    return result;
}

nb::str draw_trace(nb::handle path) {
    const std::filesystem::path file = as_path(path, "path");
    return to_python(unlocked([&] { return Trace(file).svg(); }));
}

void call_python_on_host(nb::handle function, nb::handle name, nb::handle device) {
    const auto call = [callable = share(function, "fn")] {
        const nb::gil_scoped_acquire locked;
        (*callable)();
    };
    const nb::object title = name.is_none() ? nb::getattr(function, "__name__", nb::str("")) : nb::borrow(name);
    const HostFunction host{call, as_text(title, "name"), reinterpret_cast<std::uintptr_t>(function.ptr())};
    const std::optional<Device> where = as_optional_device(device);
    unlocked([&] { call_on_host(host, where); });
}

/// As the fields of muster.GraphRecord and muster.GraphNode.
nb::tuple fields_of(const GraphRecord& graph) {
    constexpr std::array kinds{"kernel", "copy", "fill", "host_function", "event_record", "other"};
    const auto ids = [](const auto& values) {
        return nb::tuple(list_of(values, [](std::uint64_t id) { return nb::int_(id); }));
    };
    const auto node_fields = [&](const GraphNode& node) {
        const auto handle = [](std::uint64_t value) { return value != 0 ? nb::cast(value) : nb::none(); };
        return nb::make_tuple(node.id, kinds.at(static_cast<size_t>(node.kind)), ids(node.predecessors),
                              ids(node.reuses_memory_of), to_python(node.name), handle(node.event),
                              handle(node.function));
    };
    return nb::make_tuple(graph.id, list_of(graph.nodes, node_fields), graph.is_foreign);
}

/// Graphs come and go where no exception can be raised, and even while another is on its way.
template <class Convert>
auto as_hook(nb::handle hook, Convert convert) {
    return [callable = share(hook, "a hook"), convert](const auto& argument) {
        if (Py_IsInitialized() == 0) return;
        const nb::gil_scoped_acquire locked;
        const nb::error_scope pending;
        try {
            (*callable)(convert(argument));
        } catch (nb::python_error& error) {
            error.discard_as_unraisable(*callable);
        }
    };
}

void start_profile(Profile* self, nb::handle path, nb::handle max_events) {
    ProfileOptions options;
    if (!max_events.is_none()) options.max_events = std::max<std::int64_t>(as_integer(max_events, "max_events"), 0);
    const std::string file = as_path(path, "path").string();
    unlocked([&] { new (self) Profile(file, options); });
}

void bind_graphs(nb::module_& module) {
    nb::class_<Graph>(module, "FlatGraph")
        .def("__call__", replay, "inputs"_a, "timeout"_a = nb::none(), "cancel"_a = nb::none())
        .def_prop_ro("id", &Graph::id)
        .def_prop_ro("device", &Graph::device);
    module.def("capture_flat", capture_flat, "fn"_a, "examples"_a);
    module.def("is_capturing", is_capturing, "Whether the calling thread is inside muster.capture.");
    module.def("call_on_host", call_python_on_host, "fn"_a, "name"_a = nb::none(), "device"_a = nb::none(),
               "Calls fn() once the device's queued work has ended. During capture, every replay will too.");

    nb::class_<Event>(module, "Event", "A point in a device's work. Recording it during capture makes it a node.")
        .def(nb::init<>())
        .def(
            "record",
            [](const Event& self, nb::handle device) {
                const std::optional<Device> where = as_optional_device(device);
                unlocked([&] { self.record(where); });
            },
            "device"_a = nb::none(), "Moves the event to the end of the work queued on the device so far.")
        .def("is_reached", &Event::is_reached)
        .def("wait", &Event::wait, nb::call_guard<Unlocked>())
        .def("seconds_since", &Event::seconds_since, "earlier"_a, nb::call_guard<Unlocked>(),
             "Waits for both events, and gives the device's time between them.")
        .def_prop_ro("handle", &Event::handle, "What traces and the recorder know it by.");
}

void bind_recorder(nb::module_& module) {
    module.def("recorded_graph_fields", [] { return list_of(recorded_graphs(), fields_of); });
    module.def(
        "arm_recorder", [] { return list_of(unlocked(arm_recorder), printable); },
        "Also records the CUDA graphs that other libraries instantiate from now on. Returns why a driver cannot.");
    module.def("disarm_recorder", disarm_recorder, nb::call_guard<Unlocked>(),
               "Stops recording other libraries' graphs, and drops their records.");
    module.def("is_recorder_armed", is_recorder_armed, nb::call_guard<Unlocked>());

    nb::class_<GraphHooks>(module, "FieldHooks")
        .def(
            "__init__",
            [](GraphHooks* self, nb::handle instantiated, nb::handle destroyed) {
                new (self) GraphHooks(as_hook(instantiated, fields_of), as_hook(destroyed, std::identity()));
            },
            "instantiated"_a, "destroyed"_a)
        .def("remove", &GraphHooks::remove);
}

}  // namespace

void bind_tracing(nb::module_& module) {
    module.def("summarize_trace", summarize_trace, "path"_a,
               "Where a trace file's time went, as `muster trace --json` gives it.");
    module.def("draw_trace", draw_trace, "path"_a,
               "A trace file's timeline and critical path, as the text of an SVG file.");
    bind_graphs(module);
    bind_recorder(module);
    nb::class_<Profile>(module, "ProfileWindow")
        .def("__init__", start_profile, "path"_a, "max_events"_a.none())
        .def("stop", [](Profile& self) {
            const ProfileSummary summary = unlocked([&] { return self.stop(); });
            return nb::make_tuple(summary.events, summary.dropped, list_of(summary.notes, printable));
        });
}

}  // namespace muster::python
