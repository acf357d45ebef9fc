#include "muster/c/generation.h"

#include "capi/model_handles.hpp"
#include "muster/generator.hpp"

struct muster_generator {
    muster::Generator generator;
};

struct muster_generation {
    muster::Generation generation;
    std::string notes;
};

using namespace muster;
using namespace muster::capi;

namespace {

TokenIds ids_of(const muster_tokens& tokens, const char* what) {
    const std::span ids = elements(tokens.ids, tokens.count, what);
    return {ids.begin(), ids.end()};
}

template <class T>
std::optional<T> if_set(const T* value) {
    return value != nullptr ? std::optional(*value) : std::nullopt;
}

GenerateOptions generate_options(const muster_generate_options* pointer) {
    if (pointer == nullptr) return {};
    const muster_generate_options& chosen = sized(pointer, "options");
    const StopOptions stop = stop_options(chosen.stop);
    return {if_set(chosen.max_new_tokens),
            if_set(chosen.temperature),
            if_set(chosen.top_k),
            if_set(chosen.top_p),
            if_set(chosen.repetition_penalty),
            if_set(chosen.seed),
            chosen.stop_tokens != nullptr ? std::optional(ids_of(*chosen.stop_tokens, "stop_tokens")) : std::nullopt,
            named_tensors_from(chosen.inputs, chosen.input_count, "input"),
            stop.timeout,
            stop.cancel};
}

}  // namespace

muster_error* muster_generator_load(const char* path, const muster_model_options* options, muster_generator** out) {
    return give(__func__, out, [&] {
        const ModelOptions chosen = model_options(options);
        require(chosen.outputs.empty() && chosen.pool.empty() && !chosen.normalize,
                "a generator takes no outputs, pool or normalize");
        return new muster_generator{
            Generator(not_null(path, "path"), {chosen.devices, chosen.threads, chosen.precision, chosen.cache})};
    });
}

void muster_generator_free(muster_generator* generator) { delete generator; }

muster_error* muster_generate(const muster_generator* generator, const int64_t* prompt, int count,
                              const muster_generate_options* options, muster_generation** out) {
    return give(__func__, out, [&] {
        const Generator& loaded = not_null(generator, "generator")->generator;
        return new muster_generation{loaded.generate(ids_of({prompt, count}, "prompt"), generate_options(options))};
    });
}

muster_error* muster_generation_next(muster_generation* generation, int64_t* out) {
    return give(__func__, out, [&] { return not_null(generation, "generation")->generation.next().value_or(-1); });
}

muster_error* muster_generation_get_report(muster_generation* generation, muster_generation_report* out) {
    return give(__func__, out, [&] {
        auto& [stream, notes] = *not_null(generation, "generation");
        const size_t size = sized(out, "the output").size;
        const GenerationReport report = stream.report();
        const std::optional<FinishReason> reason = stream.finish_reason();
        notes.clear();
        for (const std::string& note : report.notes) notes += note + '\n';
        const muster_finish_reason finish = !reason                        ? MUSTER_UNFINISHED
                                            : reason == FinishReason::stop ? MUSTER_FINISHED_AT_STOP
                                                                           : MUSTER_FINISHED_AT_LENGTH;
        return muster_generation_report{size,
                                        finish,
                                        report.prompt_tokens,
                                        report.reused_tokens,
                                        report.new_tokens,
                                        report.prompt_seconds,
                                        report.new_seconds,
                                        report.plans,
                                        notes.c_str()};
    });
}

void muster_generation_free(muster_generation* generation) { delete generation; }

muster_error* muster_generate_batch(const muster_generator* generator, const muster_tokens* prompts, int count,
                                    const muster_generate_options* options, muster_tensor** out) {
    return guard(__func__, [&] {
        const Generator& loaded = not_null(generator, "generator")->generator;
        const std::span outputs = elements(out, count, "the output");
        std::vector<TokenIds> given_prompts;
        for (const muster_tokens& prompt : elements(prompts, count, "prompts"))
            given_prompts.push_back(ids_of(prompt, "a prompt"));
        std::vector<Tensor> tensors;
        for (const TokenIds& ids : loaded.generate_batch(given_prompts, generate_options(options)))
            tensors.push_back(
                Tensor::from_host(std::as_bytes(std::span(ids)), DType::i64, {std::ssize(ids)}, Device("cpu")));
        hand_out(tensors, outputs);
    });
}
