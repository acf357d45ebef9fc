#include "muster/c/graphs.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "capi/boundary.hpp"
#include "muster/event.hpp"
#include "muster/graph.hpp"

struct muster_graph {
    muster::Graph graph;
};

struct muster_event {
    muster::Event event;
};

using namespace muster;
using namespace muster::capi;

namespace {

std::vector<Tensor> tensors_from(const muster_tensor* const* handles, int count, const char* what) {
    std::vector<Tensor> tensors;
    for (const muster_tensor* handle : elements(handles, count, what)) tensors.push_back(given(handle, "an input"));
    return tensors;
}

/// The handles that a captured function is given and gives back.
class Handles {
public:
    Handles(const std::vector<Tensor>& tensors, size_t output_count) : outputs(output_count) {
        for (const Tensor& tensor : tensors) owned_.push_back({tensor});
        for (const muster_tensor& handle : owned_) inputs.push_back(&handle);
    }

    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;

    ~Handles() {
        std::ranges::sort(outputs);
        outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
        for (muster_tensor* output : outputs) {
            if (std::ranges::find(inputs, output) == inputs.end()) muster_tensor_free(output);
        }
    }

    std::vector<const muster_tensor*> inputs;
    std::vector<muster_tensor*> outputs;

private:
    std::vector<muster_tensor> owned_;
};

std::optional<Device> device_or_default(const char* key) {
    return key != nullptr ? std::optional<Device>(key) : std::nullopt;
}

const Event& event_of(const muster_event* handle) { return not_null(handle, "the event")->event; }

void replay(const muster_graph* graph, const muster_tensor* const* inputs, int input_count,
            std::span<muster_tensor*> places, const muster_stop_options* stop) {
    const Graph& captured = not_null(graph, "the graph")->graph;
    require(places.size() == captured.output_count(), "the graph has {} outputs, not {}", captured.output_count(),
            places.size());
    hand_out(captured(tensors_from(inputs, input_count, "inputs"), stop_options(stop)), places);
}

}  // namespace

muster_error* muster_capture(muster_captured_function function, void* context, const muster_tensor* const* examples,
                             int input_count, int output_count, muster_graph** out) {
    const auto call = [&](const std::vector<Tensor>& inputs) {
        Handles handles(inputs, output_count);
        throw_if(function(context, handles.inputs.data(), handles.outputs.data()));
        std::vector<Tensor> outputs;
        for (const muster_tensor* output : handles.outputs)
            outputs.push_back(given(output, "an output of the function"));
        return outputs;
    };
    return give(__func__, out, [&] {
        not_null(function, "the function");
        require(output_count >= 0, "a function cannot have {} outputs", output_count);
        return new muster_graph{capture(call, tensors_from(examples, input_count, "examples"))};
    });
}

muster_error* muster_graph_replay(const muster_graph* graph, const muster_tensor* const* inputs, int input_count,
                                  muster_tensor** outputs, int output_count) {
    return guard(__func__,
                 [&] { replay(graph, inputs, input_count, elements(outputs, output_count, "outputs"), nullptr); });
}

muster_error* muster_graph_replay_until(const muster_graph* graph, const muster_tensor* const* inputs, int input_count,
                                        muster_tensor** outputs, int output_count, const muster_stop_options* stop) {
    return guard(__func__,
                 [&] { replay(graph, inputs, input_count, elements(outputs, output_count, "outputs"), stop); });
}

muster_error* muster_graph_id(const muster_graph* graph, uint32_t* out) {
    return give(__func__, out, [&] { return not_null(graph, "the graph")->graph.id(); });
}

void muster_graph_free(muster_graph* graph) { delete graph; }

muster_error* muster_call_on_host(void (*function)(void*), void* context, const char* name, const char* device) {
    return guard(__func__, [&] {
        const auto address = reinterpret_cast<std::uintptr_t>(not_null(function, "the function"));
        call_on_host({[=] { function(context); }, name != nullptr ? name : "", address}, device_or_default(device));
    });
}

muster_error* muster_event_create(muster_event** out) {
    return give(__func__, out, [] { return new muster_event; });
}

muster_error* muster_event_record(const muster_event* event, const char* device) {
    return guard(__func__, [&] { event_of(event).record(device_or_default(device)); });
}

muster_error* muster_event_is_reached(const muster_event* event, int* out) {
    return give(__func__, out, [&] { return event_of(event).is_reached() ? 1 : 0; });
}

muster_error* muster_event_wait(const muster_event* event) {
    return guard(__func__, [&] { event_of(event).wait(); });
}

muster_error* muster_event_seconds_since(const muster_event* event, const muster_event* earlier, double* out) {
    return give(__func__, out, [&] { return event_of(event).seconds_since(event_of(earlier)); });
}

muster_error* muster_event_handle(const muster_event* event, uint64_t* out) {
    return give(__func__, out, [&] { return event_of(event).handle(); });
}

void muster_event_free(muster_event* event) { delete event; }
