#pragma once

// A folder's settings for generation, as transformers or ONNX Runtime GenAI would read them.

#include <map>

#include "muster/generator.hpp"

namespace muster::tasks {

struct Sampling {
    double temperature = 0;
    int64_t top_k = 0;
    double top_p = 1;
    double repetition_penalty = 1;
};

struct GenerationConfig {
    // Of the model.
    std::optional<int64_t> context;
    std::optional<int64_t> vocabulary;
    std::optional<int64_t> head_size;
    std::optional<int64_t> start_token;  ///< of a decoder that follows an encoder

    bool samples = false;
    Sampling sampling{1};
    TokenIds stop;

    // Lengths count the prompt.
    std::optional<int64_t> max_length, max_new_tokens;
    int64_t min_length = 0, min_new_tokens = 0;

    TokenIds suppressed;
    TokenIds suppressed_at_first;       ///< at the first position that is neither given nor forced
    std::map<int64_t, int64_t> forced;  ///< by position
    std::optional<int64_t> forced_last;
    std::optional<int64_t> no_timestamps;  ///< Whisper's, which ends the prompt that is made for it

    std::vector<std::string> notes;  ///< about settings that are not applied
};

/// A file that is not there sets nothing. Throws, naming the file and the setting, for one that makes no sense.
GenerationConfig read_generation_config(const std::filesystem::path& folder);

/// The file that the folder's genai_config.json names, if it has one.
std::optional<std::string> genai_decoder_in(const std::filesystem::path& folder);

/// The config with a caller's options in place of its own. Throws for one that is out of range.
GenerationConfig with_options(GenerationConfig config, const GenerateOptions& options);

}  // namespace muster::tasks
