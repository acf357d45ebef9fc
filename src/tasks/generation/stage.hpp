#pragma once

#include "tasks/generation/sampler.hpp"
#include "tasks/model.hpp"

namespace muster::tasks {

/// What goes to every step or from one to the next, by the name of the input that takes it. It is on the device.
using Held = std::map<std::string, StridedTensor, std::less<>>;

/// Some new tokens for each of some rows.
struct Step {
    int64_t rows = 1;
    int64_t fresh = 0;
    int64_t past = 0;            ///< positions in the caches
    TokenIds tokens, positions;  ///< [rows, fresh]
    TokenIds mask;               ///< [rows, past + fresh]
    SamplerInputs sampler;
};

/// One decoder file, which ends in the sampler.
class Stage {
public:
    /// Its present* outputs go to `next`, or else to itself.
    Stage(const std::filesystem::path& file, const ModelOptions& options, schedule::Calibrations& calibrations,
          const GenerationConfig& config, const Stage* next);

    /// The token after each row. If it throws, `held` still has the values that it had.
    TokenIds run(runtime::Device& device, Step step, Held& held, const CacheUse& use, int64_t& plans);

    LoadedModel& model() { return model_; }
    const LoadedModel& model() const { return model_; }
    bool has_state() const { return !feeds_.empty(); }
    std::optional<int64_t> vocabulary() const { return traits_.vocabulary; }

    /// The inputs that it cannot make itself.
    std::vector<ValueInfo> needs() const;

    /// A file with a branch for the past may have been traced for one new token, and lack the mask between several.
    bool takes_chunks() const { return !traits_.is_merged; }

    /// Where a shorter row of a batch has its padding, if the model can tell that from tokens.
    enum class Padding : std::uint8_t { impossible, before, after };
    Padding padding() const;

private:
    enum class Role : std::uint8_t { tokens, mask, positions, cache_positions, has_past, sampler, state, given };

    struct Traits {
        std::optional<int64_t> vocabulary;
        bool is_merged = false;
        bool appends_by_row = false;
    };

    static onnx::Imported with_sampler(onnx::Imported model, Traits& traits);
    Role role_of(size_t input) const;
    StridedTensor first_state(runtime::Device& device, const ValueInfo& declared) const;

    Traits traits_;
    LoadedModel model_;
    std::optional<int64_t> head_size_;
    std::vector<Role> roles_;                            // by input
    std::vector<std::pair<size_t, std::string>> feeds_;  // outputs, and the inputs that they go to
};

}  // namespace muster::tasks
