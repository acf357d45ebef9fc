#include <array>

#include "base/value_info.hpp"
#include "capi/model_handles.hpp"
#include "muster/ranking.hpp"

struct muster_report {
    muster::RunReport report;
};

using namespace muster;
using namespace muster::capi;

namespace {

constexpr std::array score_kinds{ScoreKind::logits, ScoreKind::probabilities, ScoreKind::log_probabilities};
constexpr std::array precisions{Precision::standard, Precision::strict, Precision::fast};

const RunReport& report_of(const muster_report* handle) { return not_null(handle, "report")->report; }

muster_value_info info_of(const ValueInfo& value, const muster_value_info* out) {
    muster_value_info info{sized(out, "the output").size, value.name.c_str(), -1, -1, {}};
    if (value.dtype) info.dtype = static_cast<muster_dtype>(*value.dtype);
    if (!value.shape || value.shape->size() > max_rank) return info;
    info.rank = 0;
    for (const Dimension& dimension : *value.shape) info.shape[info.rank++] = dimension.size.value_or(-1);
    return info;
}

}  // namespace

muster_error* muster_set_op_precision(muster_precision precision) {
    return guard(__func__, [&] { set_op_precision(choice(precisions, precision, "precision")); });
}

ModelOptions capi::model_options(const muster_model_options* pointer) {
    ModelOptions options;
    if (pointer == nullptr) return options;
    const muster_model_options chosen = grown(pointer, offsetof(muster_model_options, cache), "options");
    if (chosen.devices != nullptr) options.devices = chosen.devices;
    if (chosen.threads != 0) options.threads = chosen.threads;
    options.precision = choice(precisions, chosen.precision, "precision");
    for (const char* name : elements(chosen.outputs, chosen.output_count, "outputs")) {
        options.outputs.emplace_back(not_null(name, "the name of an output"));
    }
    if (chosen.pool != nullptr) options.pool = chosen.pool;
    options.normalize = chosen.normalize != 0;
    if (chosen.cache != nullptr) options.cache = chosen.cache;
    return options;
}

muster_error* muster_model_load(const char* path, const muster_model_options* options, muster_model** out) {
    return give(__func__, out, [&] {
        return new muster_model{Model(std::filesystem::path(not_null(path, "path")), model_options(options))};
    });
}

muster_error* muster_model_from_bytes(const void* bytes, size_t size, const muster_model_options* options,
                                      muster_model** out) {
    return give(__func__, out, [&] {
        require(size <= max_elements, "a model cannot have {} bytes", size);
        const std::span contents(static_cast<const std::byte*>(not_null(bytes, "bytes")), size);
        return new muster_model{Model(contents, model_options(options))};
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

muster_error* muster_model_overridable_count(const muster_model* model, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(model_of(model).overridable_inputs().size()); });
}

muster_error* muster_model_overridable(const muster_model* model, int index, muster_value_info* out) {
    return give(__func__, out,
                [&] { return info_of(choice(model_of(model).overridable_inputs(), index, "index"), out); });
}

muster_error* muster_model_metadata_count(const muster_model* model, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(model_of(model).metadata().size()); });
}

muster_error* muster_model_metadata(const muster_model* model, int index, const char** key, const char** value) {
    return give(__func__, value, [&] {
        const auto& entries = model_of(model).metadata();
        require(index >= 0 && index < std::ssize(entries), "there is no entry {} among {}", index, entries.size());
        const auto entry = std::next(entries.begin(), index);
        *not_null(key, "key") = entry->first.c_str();
        return entry->second.c_str();
    });
}

muster_error* muster_model_value_flags(const muster_model* model, const char* name, int* out) {
    return give(__func__, out, [&] {
        const Model& loaded = model_of(model);
        for (const auto* values : {&loaded.inputs(), &loaded.outputs(), &loaded.overridable_inputs()}) {
            if (const ValueInfo* value = find_input(*values, not_null(name, "name")))
                return (value->is_sequence ? MUSTER_VALUE_SEQUENCE : 0) |
                       (value->is_optional ? MUSTER_VALUE_OPTIONAL : 0);
        }
        fail(ErrorCode::invalid_argument, "the model has no input or output '{}'", name);
    });
}

muster_error* muster_model_score_kind(const muster_model* model, const char* output, muster_score_kind* out) {
    return give(__func__, out,
                [&] { return static_cast<muster_score_kind>(model_of(model).score_kind(not_null(output, "output"))); });
}

muster_error* muster_rank(const muster_tensor* scores, int count, muster_score_kind kind, muster_tensor** indices,
                          muster_tensor** probabilities) {
    return guard(__func__, [&] {
        not_null(indices, "indices");
        not_null(probabilities, "probabilities");
        const auto rows = rank(given(scores, "scores"), count, choice(score_kinds, kind, "kind"));
        const Shape shape{std::ssize(rows), std::min<int64_t>(count, class_count(scores->tensor))};
        const std::vector both{Tensor::empty(DType::i64, shape, "cpu"), Tensor::empty(DType::f64, shape, "cpu")};
        auto* index = static_cast<int64_t*>(both[0].data());
        auto* probability = static_cast<double*>(both[1].data());
        for (const std::vector<Guess>& row : rows) {
            for (const Guess& guess : row) {
                *index++ = guess.index;
                *probability++ = guess.probability;
            }
        }
        std::array<muster_tensor*, 2> handles{};
        hand_out(both, handles);
        *indices = handles[0];
        *probabilities = handles[1];
    });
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

muster_error* muster_model_report(const muster_model* model, muster_report** out) {
    return give(__func__, out, [&] {
        std::optional<RunReport> report = model_of(model).report();
        if (!report) fail(ErrorCode::invalid_state, "this thread has not run the model yet");
        report->notes.insert(report->notes.end(), report->remarks.begin(), report->remarks.end());
        return new muster_report{std::move(*report)};
    });
}

muster_error* muster_report_seconds(const muster_report* report, double* out) {
    return give(__func__, out, [&] { return report_of(report).seconds; });
}

muster_error* muster_report_device_count(const muster_report* report, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(report_of(report).devices.size()); });
}

muster_error* muster_report_device(const muster_report* report, int index, muster_device_share* out) {
    return give(__func__, out, [&] {
        const RunReport::DeviceShare& share = choice(report_of(report).devices, index, "index");
        return muster_device_share{sized(out, "the output").size, share.key.c_str(), share.items, share.seconds};
    });
}

muster_error* muster_report_note_count(const muster_report* report, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(report_of(report).notes.size()); });
}

muster_error* muster_report_note(const muster_report* report, int index, const char** out) {
    return give(__func__, out, [&] { return choice(report_of(report).notes, index, "index").c_str(); });
}

void muster_report_free(muster_report* report) { delete report; }
