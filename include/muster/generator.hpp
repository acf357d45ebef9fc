#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "muster/model.hpp"

namespace muster {

using TokenIds = std::vector<std::int64_t>;

/// As in ModelOptions. A generator runs on one device: the first that is named, or with "auto" the fastest.
struct GeneratorOptions {
    std::string devices = "auto";
    std::optional<int> threads;
    Precision precision = Precision::standard;
    std::filesystem::path cache;
};

/// What is not set comes from the folder's generation config. Setting a temperature, top_k or top_p turns sampling on.
struct GenerateOptions {
    std::optional<std::int64_t> max_new_tokens;  ///< with no limit anywhere, it ends at the model's context
    std::optional<double> temperature;           ///< 0 takes the likeliest token
    std::optional<std::int64_t> top_k;           ///< 0 keeps all
    std::optional<double> top_p;
    std::optional<double> repetition_penalty;
    std::optional<std::uint64_t> seed;  ///< by default a random one. The prompts of a batch count up from it
    std::optional<TokenIds> stop;       ///< tokens that end it, and are not given out

    /// An encoder's inputs, with a row for each prompt or one for all. The prompts are then the decoder's, and may be
    /// empty.
    NamedTensors inputs;

    // As in StopOptions, for the whole generation.
    std::optional<double> timeout;
    std::optional<CancelToken> cancel;
};

enum class FinishReason : std::uint8_t { stop, length };

struct GenerationReport {
    std::int64_t prompt_tokens = 0;
    std::int64_t reused_tokens = 0;  ///< of those, as many as an earlier generation had computed
    std::int64_t new_tokens = 0;
    double prompt_seconds = 0;  ///< until the first token was chosen
    double new_seconds = 0;     ///< for the others
    std::int64_t plans = 0;
    std::vector<std::string> notes;  ///< why it is slow, and settings that were not applied
};

/// A stream of tokens, each of which is computed when it is asked for. It keeps its generator alive. Copies share one
/// stream, which is for one thread at a time.
class MUSTER_API Generation {
public:
    /// Nothing after the last. `should_stop` is as in StopOptions.
    std::optional<std::int64_t> next(const std::function<bool()>& should_stop = {}) const;

    /// Nothing until it has ended.
    std::optional<FinishReason> finish_reason() const;

    /// So far.
    GenerationReport report() const;

private:
    friend class Generator;

    struct State;
    explicit Generation(std::shared_ptr<State> state);

    std::shared_ptr<State> state_;
};

/// Continues token ids with a decoder that Optimum or ONNX Runtime GenAI exported. Copies share one generator, and so
/// may threads. It keeps the caches of its last few generations, and reuses the longest prefix that matches.
class MUSTER_API Generator {
public:
    /// Takes the export's folder, or the decoder's file in it.
    explicit Generator(const std::filesystem::path& path, const GeneratorOptions& options = {});

    Generation generate(const TokenIds& prompt, const GenerateOptions& options = {}) const;

    /// The new tokens of each prompt. They are decoded together, which is quicker than one after another.
    std::vector<TokenIds> generate_batch(const std::vector<TokenIds>& prompts, const GenerateOptions& options = {},
                                         const std::function<bool()>& should_stop = {}) const;

    /// The most tokens that a prompt and its continuation may have together, if the folder says.
    std::optional<std::int64_t> context_length() const;

    /// Those of the folder.
    const TokenIds& stop_tokens() const;

    /// What `inputs` takes. Empty without an encoder.
    const std::vector<ValueInfo>& encoder_inputs() const;

    /// Where the configs are, and any tokenizer.
    const std::filesystem::path& folder() const;

    Device device() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace muster
