#include <array>

#include "capi/boundary.hpp"
#include "muster/c/models.h"
#include "muster/model.hpp"

struct muster_model {
    muster::Model model;
};

using namespace muster;
using namespace muster::capi;

namespace {

constexpr std::array precisions{Precision::standard, Precision::strict, Precision::fast};

ModelOptions options_from(const muster_model_options* pointer) {
    ModelOptions options;
    if (pointer == nullptr) return options;
    const muster_model_options& chosen = sized(pointer, "options");
    if (chosen.devices != nullptr) options.devices = chosen.devices;
    if (chosen.threads != 0) options.threads = chosen.threads;
    options.precision = choice(precisions, chosen.precision, "precision");
    for (const char* name : elements(chosen.outputs, chosen.output_count, "outputs")) {
        options.outputs.emplace_back(not_null(name, "the name of an output"));
    }
    return options;
}

const Model& model_of(const muster_model* handle) { return not_null(handle, "model")->model; }

muster_value_info info_of(const ValueInfo& value, const muster_value_info* out) {
    muster_value_info info{sized(out, "the output").size, value.name.c_str(), -1, -1, {}};
    if (value.dtype) info.dtype = static_cast<muster_dtype>(*value.dtype);
    if (!value.shape || value.shape->size() > max_rank) return info;
    info.rank = 0;
    for (const Dimension& dimension : *value.shape) info.shape[info.rank++] = dimension.size.value_or(-1);
    return info;
}

}  // namespace

muster_error* muster_model_load(const char* path, const muster_model_options* options, muster_model** out) {
    return give(__func__, out, [&] {
        return new muster_model{Model(std::filesystem::path(not_null(path, "path")), options_from(options))};
    });
}

muster_error* muster_model_from_bytes(const void* bytes, size_t size, const muster_model_options* options,
                                      muster_model** out) {
    return give(__func__, out, [&] {
        require(size <= max_elements, "a model cannot have {} bytes", size);
        const std::span contents(static_cast<const std::byte*>(not_null(bytes, "bytes")), size);
        return new muster_model{Model(contents, options_from(options))};
    });
}

void muster_model_free(muster_model* model) { delete model; }

muster_error* muster_model_input_count(const muster_model* model, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(model_of(model).inputs().size()); });
}

muster_error* muster_model_output_count(const muster_model* model, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(model_of(model).outputs().size()); });
}

muster_error* muster_model_input(const muster_model* model, int index, muster_value_info* out) {
    return give(__func__, out, [&] { return info_of(choice(model_of(model).inputs(), index, "index"), out); });
}

muster_error* muster_model_output(const muster_model* model, int index, muster_value_info* out) {
    return give(__func__, out, [&] { return info_of(choice(model_of(model).outputs(), index, "index"), out); });
}

muster_error* muster_model_run(const muster_model* model, const muster_tensor* const* inputs, int input_count,
                               muster_tensor** outputs, int output_count) {
    return guard(__func__, [&] {
        const Model& loaded = model_of(model);
        require(input_count == std::ssize(loaded.inputs()) && output_count == std::ssize(loaded.outputs()),
                "the model has {} inputs and {} outputs, not {} and {}", loaded.inputs().size(),
                loaded.outputs().size(), input_count, output_count);
        const std::span places = elements(outputs, output_count, "outputs");
        auto input = elements(inputs, input_count, "inputs").begin();
        NamedTensors named;
        for (const ValueInfo& value : loaded.inputs()) named[value.name] = given(*input++, value.name.c_str());

        const NamedTensors results = loaded.run(named);
        std::vector<Tensor> ordered;
        for (const ValueInfo& value : loaded.outputs()) ordered.push_back(results.at(value.name));
        hand_out(ordered, places);
    });
}
