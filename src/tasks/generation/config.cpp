#include "tasks/generation/config.hpp"

#include <cmath>

#include "formats/json.hpp"
#include "formats/parsing.hpp"

namespace muster::tasks {
namespace {

using formats::expect;
using formats::Json;

/// Calls read(the file's object), if there is such a file.
template <class Read>
bool read_settings(const std::filesystem::path& file, const Read& read) {
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored)) return false;
    formats::parse_file(file, [&](formats::Bytes bytes) {
        const Json root = formats::parse_json(formats::decode_text(bytes));
        expect(root.is_object(), "holds no JSON object");
        read(root);
    });
    return true;
}

/// Null for a key that is absent, which is also how these files say "not set".
const Json& entry(const Json& object, const char* key) {
    static const Json unset;
    return object.contains(key) ? object[key] : unset;
}

int64_t whole_number(const Json& value, const char* key) {
    const double number = value.is_number() ? value.get<double>() : NAN;
    expect(number == std::floor(number) && std::abs(number) < 0x1p53, "needs a whole number for {}, not {:.40}", key,
           value.dump());
    return static_cast<int64_t>(number);
}

template <class T>
void take(const Json& object, const char* key, T& setting) {
    const Json& value = entry(object, key);
    if (value.is_null()) return;
    if constexpr (std::is_same_v<T, bool>) {
        expect(value.is_boolean(), "needs true or false for {}, not {:.40}", key, value.dump());
        setting = value.get<bool>();
    } else if constexpr (std::is_same_v<T, double>) {
        expect(value.is_number(), "needs a number for {}, not {:.40}", key, value.dump());
        setting = value.get<double>();
    } else if constexpr (std::is_same_v<T, TokenIds>) {
        setting.clear();
        for (const Json& token : value) setting.push_back(whole_number(token, key));  // a number is a list of itself
    } else {
        setting = whole_number(value, key);
    }
}

void read_model(const Json& model, GenerationConfig& config) {
    for (const char* key :
         {"n_ctx", "n_positions", "max_seq_len", "max_position_embeddings", "max_target_positions", "context_length"})
        take(model, key, config.context);
    if (config.context <= 0) config.context.reset();
    take(model, "vocab_size", config.vocabulary);
    int64_t width = 0, heads = 0;
    take(model, "hidden_size", width);
    take(model, "num_attention_heads", heads);
    if (heads > 0) config.head_size = width / heads;
    for (const char* key : {"d_kv", "head_dim", "head_size"}) take(model, key, config.head_size);
}

void read_tokens(const Json& settings, GenerationConfig& config) {
    take(settings, "eos_token_id", config.stop);
    for (const char* key : {"bos_token_id", "decoder_start_token_id"}) take(settings, key, config.start_token);
    take(settings, "suppress_tokens", config.suppressed);
    take(settings, "begin_suppress_tokens", config.suppressed_at_first);
    for (const Json& words : entry(settings, "bad_words_ids")) {
        if (words.size() == 1) config.suppressed.push_back(whole_number(words.front(), "bad_words_ids"));
        if (words.size() > 1 && config.notes.empty())
            config.notes.emplace_back("bad words of several tokens are not avoided");
    }
    if (!entry(settings, "forced_bos_token_id").is_null()) take(settings, "forced_bos_token_id", config.forced[1]);
    TokenIds last;
    take(settings, "forced_eos_token_id", last);
    if (!last.empty()) config.forced_last = last[0];
    for (const Json& pair : entry(settings, "forced_decoder_ids")) {
        expect(pair.is_array() && pair.size() == 2, "needs pairs for forced_decoder_ids, not {:.40}", pair.dump());
        if (!pair[1].is_null())
            config.forced[whole_number(pair[0], "forced_decoder_ids")] = whole_number(pair[1], "forced_decoder_ids");
    }
    if (entry(settings, "return_timestamps") != true) take(settings, "no_timestamps_token_id", config.no_timestamps);
}

void read_search(const Json& settings, GenerationConfig& config) {
    config.sampling.top_k = 50;  // in both tools
    take(settings, "do_sample", config.samples);
    take(settings, "temperature", config.sampling.temperature);
    take(settings, "top_k", config.sampling.top_k);
    take(settings, "top_p", config.sampling.top_p);
    take(settings, "repetition_penalty", config.sampling.repetition_penalty);
    take(settings, "max_length", config.max_length);
    take(settings, "max_new_tokens", config.max_new_tokens);
    take(settings, "min_length", config.min_length);
    take(settings, "min_new_tokens", config.min_new_tokens);

    constexpr std::pair<const char*, double> unapplied[] = {
        {"num_beams", 1},      {"no_repeat_ngram_size", 0}, {"min_p", 0},         {"typical_p", 1},
        {"epsilon_cutoff", 0}, {"eta_cutoff", 0},           {"penalty_alpha", 0}, {"encoder_repetition_penalty", 1}};
    for (const auto& [key, neutral] : unapplied) {
        const Json& value = entry(settings, key);
        if (!value.is_null() && value != neutral)
            config.notes.push_back(fmt::format("the config's {} of {:.40} is not applied", key, value.dump()));
    }
}

}  // namespace

GenerationConfig read_generation_config(const std::filesystem::path& folder) {
    GenerationConfig config;
    const auto read_generation = [&](const Json& root) {
        read_tokens(root, config);
        read_search(root, config);
    };
    const bool has_own_file =
        read_settings(folder / "genai_config.json",
                      [&](const Json& root) {
                          read_model(entry(root, "model"), config);
                          take(entry(entry(root, "model"), "decoder"), "head_size", config.head_size);
                          read_tokens(entry(root, "model"), config);
                          read_search(entry(root, "search"), config);
                      }) ||
        read_settings(folder / "generation_config.json", read_generation);
    read_settings(folder / "config.json", [&](const Json& root) {
        if (!config.context) read_model(root.contains("text_config") ? root["text_config"] : root, config);
        if (!has_own_file) read_generation(root);
    });
    return config;
}

std::optional<std::string> genai_decoder_in(const std::filesystem::path& folder) {
    std::optional<std::string> file;
    read_settings(folder / "genai_config.json", [&](const Json& root) {
        const Json& model = entry(root, "model");
        for (const char* part : {"encoder", "embedding"}) {
            if (model.contains(part))
                fail(ErrorCode::unsupported, "has a separate {} model, which only Optimum's exports may have", part);
        }
        const Json& name = entry(entry(model, "decoder"), "filename");
        expect(name.is_string(), "does not name the decoder's file");
        file = name.get<std::string>();
    });
    return file;
}

GenerationConfig with_options(GenerationConfig config, const GenerateOptions& options) {
    Sampling& sampling = config.sampling;
    config.samples = config.samples || options.temperature || options.top_k || options.top_p;
    sampling = {options.temperature.value_or(config.samples ? sampling.temperature : 0),
                options.top_k.value_or(sampling.top_k), options.top_p.value_or(sampling.top_p),
                options.repetition_penalty.value_or(sampling.repetition_penalty)};
    if (options.stop) config.stop = *options.stop;
    if (options.max_new_tokens) config.max_new_tokens = options.max_new_tokens;

    require(sampling.temperature >= 0 && std::isfinite(sampling.temperature), "temperature must be 0 or more, not {}",
            sampling.temperature);
    require(sampling.top_k >= 0, "top_k must be 0 or more, not {}", sampling.top_k);
    require(sampling.top_p >= 0 && sampling.top_p <= 1, "top_p must be from 0 to 1, not {}", sampling.top_p);
    require(std::isnormal(static_cast<float>(sampling.repetition_penalty)) && sampling.repetition_penalty > 0,
            "repetition_penalty must be above 0, not {}", sampling.repetition_penalty);
    require(config.max_new_tokens.value_or(0) >= 0, "max_new_tokens must be 0 or more, not {}",
            config.max_new_tokens.value_or(0));
    config.samples =
        std::isnormal(static_cast<float>(sampling.temperature)) && sampling.top_k != 1 && sampling.top_p > 0;
    return config;
}

}  // namespace muster::tasks
