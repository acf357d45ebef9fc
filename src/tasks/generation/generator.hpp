#pragma once

#include "tasks/generation/folder.hpp"
#include "tasks/generation/prefixes.hpp"

namespace muster::tasks {

/// One prompt on its way.
struct Stream : Sequence {
    std::map<std::string, StridedTensor> inputs;  ///< the caller's, until they have been encoded
    int64_t limit = 0;                            ///< of its tokens
    std::map<int64_t, int64_t> forced;            ///< by position

    bool has_begun = false;
    Held held;
    int64_t cached = 0;  ///< tokens that it has positions for
    bool owns_caches = true;

    std::optional<FinishReason> finish;
    GenerationReport report;
};

/// What muster::Generator does. Safe to call from any thread.
class Generator {
public:
    /// The calibrations must outlive it.
    Generator(const std::filesystem::path& path, const GeneratorOptions& options, schedule::Calibrations& calibrations);

    /// Checks a prompt, and computes nothing yet. `settings` is the config with the caller's options.
    Stream open(TokenIds prompt, const GenerationConfig& settings, std::uint64_t seed,
                std::map<std::string, StridedTensor> inputs) const;

    /// Adds a token to a stream that has not finished, or finishes it.
    void advance(Stream& stream, const GenerationConfig& settings);

    /// Until all have finished.
    void finish_together(std::span<Stream> streams, const GenerationConfig& settings);

    /// Keeps its caches for later prompts.
    void close(Stream& stream);

    const std::vector<ValueInfo>& encoder_inputs() const;
    runtime::Device& device() const { return device_; }

    const ExportFiles files;
    const GenerationConfig config;

private:
    Stage& later_stage() { return with_past_ ? *with_past_ : first_; }
    const Stage& later_stage() const { return with_past_ ? *with_past_ : first_; }

    void begin(Stream& stream);
    Held encode(const std::map<std::string, StridedTensor>& inputs, std::vector<std::string>& notes);

    /// Runs so many tokens of each stream, and takes the next if those were its last.
    void step(std::span<Stream* const> streams, int64_t fresh, Held& held, const GenerationConfig& settings);

    /// Until one finishes.
    void decode_together(std::span<Stream* const> streams, const GenerationConfig& settings);

    std::unique_ptr<Stage> with_past_;
    Stage first_;
    std::unique_ptr<LoadedModel> encoder_;
    Prefixes prefixes_;
    runtime::Device& device_;
};

}  // namespace muster::tasks
