#include "muster/generator.hpp"

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "model_arguments.hpp"
#include "stopping.hpp"

namespace muster::python {
namespace {

TokenIds as_ids(nb::handle ids, std::string_view what) {
    if (nb::isinstance<nb::str>(ids) || nb::isinstance<nb::bytes>(ids) || !nb::isinstance<nb::iterable>(ids))
        wrong_type(what, "a list of token ids", ids);
    TokenIds tokens;
    for (const nb::handle token : ids) tokens.push_back(as_integer(token, "a token id"));
    return tokens;
}

template <class Convert>
auto unless_none(nb::handle value, const char* what, Convert convert) {
    return value.is_none() ? std::nullopt : std::optional(convert(value, what));
}

nb::list id_list(const TokenIds& ids) {
    return list_of(ids, [](std::int64_t id) { return nb::int_(id); });
}

/// Defines a method of ids and the options, which returns call(generator, ids, options).
template <class Call>
void define_generate(nb::class_<Generator>& type, const char* name, const char* first, const char* doc, Call call) {
    const auto method = [call](const Generator& self, nb::handle ids, nb::handle max_new_tokens, nb::handle temperature,
                               nb::handle top_k, nb::handle top_p, nb::handle repetition_penalty, nb::handle seed,
                               nb::handle stop, nb::handle inputs, nb::handle timeout, nb::handle cancel) {
        const Stopping stopping(timeout, cancel);
        GenerateOptions options{unless_none(max_new_tokens, "max_new_tokens", as_integer),
                                unless_none(temperature, "temperature", as_real),
                                unless_none(top_k, "top_k", as_integer),
                                unless_none(top_p, "top_p", as_real),
                                unless_none(repetition_penalty, "repetition_penalty", as_real),
                                unless_none(seed, "seed", as_count),
                                unless_none(stop, "stop", as_ids),
                                {},
                                stopping.options().timeout,
                                stopping.options().cancel};
        if (!inputs.is_none())
            options.inputs = by_name(inputs, "inputs", "input",
                                     [](const std::string&, nb::handle value) { return as_tensor(value); });
        return call(self, ids, options);
    };
    type.def(name, method, nb::arg(first), nb::kw_only(), "max_new_tokens"_a = nb::none(), "temperature"_a = nb::none(),
             "top_k"_a = nb::none(), "top_p"_a = nb::none(), "repetition_penalty"_a = nb::none(), "seed"_a = nb::none(),
             "stop"_a = nb::none(), "inputs"_a = nb::none(), "timeout"_a = nb::none(), "cancel"_a = nb::none(), doc);
}

std::int64_t next_token(const Generation& generation) {
    // A loop in C, such as list(), does not look at signals, and a token takes less time than a run lets pass.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const auto token = Stopping(nb::none(), nb::none()).run([&](const StopOptions& stop) {
        return generation.next(stop.should_stop);
    });
    if (!token) throw nb::stop_iteration();
    return *token;
}

nb::dict generation_report(const Generation& generation) {
    const GenerationReport report = generation.report();
    nb::dict result;
    result["prompt_tokens"] = report.prompt_tokens;
    result["reused_tokens"] = report.reused_tokens;
    result["new_tokens"] = report.new_tokens;
    result["prompt_seconds"] = report.prompt_seconds;
    result["new_seconds"] = report.new_seconds;
    result["plans"] = report.plans;
    result["notes"] = list_of(report.notes, printable);
    return result;
}

}  // namespace

void bind_generator(nb::module_& module) {
    nb::class_<Generation>(module, "Generation",
                           "An iterator of token ids, each of which is computed when it is asked for.")
        .def("__iter__", [](nb::handle self) { return nb::borrow(self); })
        .def("__next__", next_token)
        .def_prop_ro(
            "finish_reason",
            [](const Generation& self) -> nb::object {
                const std::optional<FinishReason> reason = self.finish_reason();
                return reason ? nb::object(nb::str(reason == FinishReason::stop ? "stop" : "length")) : nb::none();
            },
            "'stop' or 'length'; None until it has ended.")
        .def_prop_ro("report", generation_report, "Its tokens, seconds, plans and notes so far.");

    nb::class_<Generator> generator(module, "Generator",
                                    "Continues token ids with an exported decoder. Threads may share it.");
    define_generate(
        generator, "generate", "ids",
        "The tokens that follow `ids`. What is None comes from the folder's generation config.\n\n"
        "`temperature=0` takes the likeliest token. `stop` has the tokens that end it, which are not yielded. "
        "`inputs` are an encoder's, by name.",
        [](const Generator& self, nb::handle ids, const GenerateOptions& options) {
            const TokenIds prompt = as_ids(ids, "ids");
            return unlocked([&] { return self.generate(prompt, options); });
        });
    define_generate(generator, "generate_batch", "prompts",
                    "The new tokens of each prompt, which are decoded together.",
                    [](const Generator& self, nb::handle given, const GenerateOptions& options) {
                        if (!nb::isinstance<nb::iterable>(given))
                            wrong_type("prompts", "a list of lists of token ids", given);
                        std::vector<TokenIds> prompts;
                        for (const nb::handle ids : given) prompts.push_back(as_ids(ids, "a prompt"));
                        return list_of(Stopping(nb::none(), nb::none()).run([&](const StopOptions& stop) {
                            return self.generate_batch(prompts, options, stop.should_stop);
                        }),
                                       id_list);
                    });
    generator
        .def(
            "__init__",
            [](Generator* self, nb::handle source, nb::handle devices, nb::handle threads, nb::handle precision,
               nb::handle cache) {
                const std::filesystem::path path = as_path(source, "folder_or_file");
                const ModelOptions options = as_model_options(devices, threads, precision, cache);
                new (self) Generator(unlocked([&] {
                    return Generator(path, {options.devices, options.threads, options.precision, options.cache});
                }));
            },
            "folder_or_file"_a, "devices"_a = "auto", "threads"_a = nb::none(), "precision"_a = "standard",
            "cache"_a = nb::none())
        .def_prop_ro(
            "context_length",
            [](const Generator& self) {
                return self.context_length() ? nb::object(nb::int_(*self.context_length())) : nb::none();
            },
            "The most tokens that a prompt and its continuation may have together, if the folder says.")
        .def_prop_ro(
            "stop_tokens", [](const Generator& self) { return id_list(self.stop_tokens()); }, "Those of the folder.")
        .def_prop_ro(
            "encoder_inputs", [](const Generator& self) { return value_infos(self.encoder_inputs()); },
            "What `inputs` takes.")
        .def_prop_ro(
            "folder",
            [](const Generator& self) {
                return nb::module_::import_("pathlib").attr("Path")(to_python(self.folder().string()));
            },
            "Where the configs are, and any tokenizer.")
        .def_prop_ro("device", &Generator::device);
}

}  // namespace muster::python
