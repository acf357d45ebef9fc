#include "muster/generator.hpp"

#include <atomic>

#include "api/access.hpp"
#include "api/calibrations.hpp"
#include "base/cancellation.hpp"
#include "exec/capture.hpp"
#include "exec/eager.hpp"
#include "tasks/generation/generator.hpp"

namespace muster {
namespace {

std::uint64_t seed_of(const GenerateOptions& options) {
    if (options.seed) return *options.seed;
    std::random_device entropy;
    return std::uint64_t{entropy()} << 32 | entropy();
}

/// Copies, since they are read only when the first token is asked for.
std::map<std::string, StridedTensor> inputs_for(const GenerateOptions& options, const std::vector<ValueInfo>& declared,
                                                int64_t prompt, int64_t prompts) {
    std::map<std::string, StridedTensor> inputs;
    for (const auto& [name, tensor] : options.inputs) {
        StridedTensor view = Access::view(tensor);
        const auto known = tasks::find_named(declared, {name});
        const bool has_rows = view.shape().rank() > 0 && !(known && declared[*known].shape &&
                                                           declared[*known].shape->size() > view.shape().size());
        if (has_rows && view.shape()[0] != 1) {
            require(view.shape()[0] == prompts,
                    "input '{}' has {} rows, but needs one for each of {} prompts, or one for all", name,
                    view.shape()[0], prompts);
            view.layout = view.layout.sliced(0, prompt, 1);
        }
        inputs[name] = exec::copy_of(view);
    }
    return inputs;
}

}  // namespace

struct Generator::State : tasks::Generator {
    using tasks::Generator::Generator;
};

struct Generation::State {
    /// Turns a second caller away.
    class Turn {
    public:
        explicit Turn(std::atomic<bool>& is_busy) : is_busy_(is_busy) {
            if (is_busy.exchange(true)) fail(ErrorCode::invalid_state, "the generation is running on another thread");
        }
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { is_busy_ = false; }

    private:
        std::atomic<bool>& is_busy_;
    };

    State(std::shared_ptr<tasks::Generator> its_generator, const TokenIds& prompt, const GenerateOptions& options)
        : generator(std::move(its_generator)),
          settings(tasks::with_options(generator->config, options)),
          stream(generator->open(prompt, settings, seed_of(options),
                                 inputs_for(options, generator->encoder_inputs(), 0, 1))),
          stop{options.timeout, options.cancel} {
        const Cancellation checks_the_timeout(stop);
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    ~State() try { generator->close(stream); } catch (const std::bad_alloc&) {
        return;  // the next prompt will compute it again
    }

    std::shared_ptr<tasks::Generator> generator;
    tasks::GenerationConfig settings;
    tasks::Stream stream;
    StopOptions stop;
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    std::atomic<bool> is_busy = false;
};

Generation::Generation(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::optional<std::int64_t> Generation::next(const std::function<bool()>& should_stop) const try {
    exec::Capture::refuse("generate");
    const State::Turn turn(state_->is_busy);
    tasks::Stream& stream = state_->stream;
    if (stream.finish) return std::nullopt;
    const StopOptions stop{state_->stop.timeout, state_->stop.cancel, should_stop};
    const Cancellation cancellation(stop, state_->start);
    check_cancelled();

    const int64_t length = stream.length();
    state_->generator->advance(stream, state_->settings);
    if (stream.finish) state_->generator->close(stream);
    return stream.length() > length ? std::optional(stream.tokens.back()) : std::nullopt;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Generation::next");
}

std::optional<FinishReason> Generation::finish_reason() const {
    const State::Turn turn(state_->is_busy);
    return state_->stream.finish;
}

GenerationReport Generation::report() const {
    const State::Turn turn(state_->is_busy);
    return state_->stream.report;
}

Generator::Generator(const std::filesystem::path& path, const GeneratorOptions& options) try
    : state_(std::make_shared<State>(path, options, calibrations())) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Generator");
}

Generation Generator::generate(const TokenIds& prompt, const GenerateOptions& options) const try {
    return Generation(std::make_shared<Generation::State>(state_, prompt, options));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Generator::generate");
}

std::vector<TokenIds> Generator::generate_batch(const std::vector<TokenIds>& prompts, const GenerateOptions& options,
                                                const std::function<bool()>& should_stop) const try {
    exec::Capture::refuse("generate");
    const StopOptions stop{options.timeout, options.cancel, should_stop};
    const Cancellation cancellation(stop);
    const tasks::GenerationConfig settings = tasks::with_options(state_->config, options);
    const std::uint64_t seed = seed_of(options);
    std::vector<tasks::Stream> streams;
    for (const TokenIds& prompt : prompts) try {
            streams.push_back(
                state_->open(prompt, settings, seed + streams.size(),
                             inputs_for(options, encoder_inputs(), std::ssize(streams), std::ssize(prompts))));
        } catch (const Error& error) {
            rethrow_with(fmt::format("prompt {}:", streams.size()), error);
        }
    state_->finish_together(streams, settings);

    std::vector<TokenIds> continuations;
    continuations.reserve(streams.size());
    for (const tasks::Stream& stream : streams)
        continuations.emplace_back(stream.tokens.begin() + stream.prompt, stream.tokens.end());
    return continuations;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Generator::generate_batch");
}

std::optional<std::int64_t> Generator::context_length() const { return state_->config.context; }
const TokenIds& Generator::stop_tokens() const { return state_->config.stop; }
const std::vector<ValueInfo>& Generator::encoder_inputs() const { return state_->encoder_inputs(); }
const std::filesystem::path& Generator::folder() const { return state_->files.folder; }
Device Generator::device() const { return Access::handle(state_->device()); }

}  // namespace muster
