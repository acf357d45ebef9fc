#include "capi/model_handles.hpp"

struct muster_session {
    muster::Model model;
    muster::Session session;
};

using namespace muster;
using namespace muster::capi;

namespace {

NamedValues values_from(const muster_value* first, int count, const char* what) {
    NamedValues values;
    for (const muster_value& value : elements(first, count, what)) {
        const char* name = not_null(value.name, "the name of a value");
        require(value.is_sequence != 0 || value.count <= 1, "'{}' has {} tensors, but is no sequence", name,
                value.count);
        std::vector<Tensor> tensors;
        for (const muster_tensor* tensor : elements(value.tensors, value.count, name))
            tensors.push_back(given(tensor, name));
        const auto [entry, is_new] = values.try_emplace(name);
        require(is_new, "'{}' is given twice", name);
        if (value.is_sequence != 0) entry->second = tensors;
        if (value.is_sequence == 0 && !tensors.empty()) entry->second = tensors.front();
    }
    return values;
}

RunOptions run_options(const muster_run_options* pointer) {
    if (pointer == nullptr) return {};
    const muster_run_options& chosen = sized(pointer, "options");
    const StopOptions stop = stop_options(chosen.stop);
    return {named_tensors_from(chosen.out, chosen.out_count, "out"), chosen.keep_on_device == 0, stop.timeout,
            stop.cancel};
}

}  // namespace

NamedTensors capi::named_tensors_from(const muster_value* first, int count, const char* what) {
    NamedTensors tensors;
    for (const auto& [name, value] : values_from(first, count, what)) {
        const auto* tensor = std::get_if<Tensor>(&value);
        require(tensor != nullptr, "{} '{}' must be one tensor", what, name);
        tensors[name] = *tensor;
    }
    return tensors;
}

muster_error* muster_results_count(const muster_results* results, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(not_null(results, "results")->values.size()); });
}

muster_error* muster_results_value(const muster_results* results, int index, muster_value* out) {
    return give(__func__, out, [&] {
        const auto& [name, is_sequence, tensors] = choice(not_null(results, "results")->values, index, "index");
        return muster_value{name.c_str(), tensors.data(), static_cast<int>(tensors.size()), is_sequence ? 1 : 0};
    });
}

void muster_results_free(muster_results* results) { delete results; }

muster_error* muster_model_run_values(const muster_model* model, const muster_value* inputs, int input_count,
                                      const muster_run_options* options, muster_results** out) {
    return give(__func__, out, [&] {
        const Model& loaded = model_of(model);
        return new muster_results(loaded,
                                  loaded.run_values(values_from(inputs, input_count, "inputs"), run_options(options)));
    });
}

muster_error* muster_session_create(const muster_model* model, const char* device, const muster_state_pair* state,
                                    int state_count, muster_session** out) {
    return give(__func__, out, [&] {
        SessionOptions options;
        if (device != nullptr) options.device = device_from(device);
        std::map<std::string, std::string> pairs;
        for (const auto& [output, input] : elements(state, state_count, "state"))
            pairs[not_null(output, "the name of an output")] = not_null(input, "the name of an input");
        if (state != nullptr) options.state = std::move(pairs);
        return new muster_session{model_of(model), model_of(model).session(options)};
    });
}

muster_error* muster_session_run(muster_session* session, const muster_value* inputs, int input_count,
                                 const muster_run_options* options, muster_results** out) {
    return give(__func__, out, [&] {
        const auto& [model, running] = *not_null(session, "session");
        return new muster_results(model,
                                  running.run_values(values_from(inputs, input_count, "inputs"), run_options(options)));
    });
}

muster_error* muster_session_reset(muster_session* session) {
    return guard(__func__, [&] { not_null(session, "session")->session.reset(); });
}

void muster_session_free(muster_session* session) { delete session; }
