#include "tasks/generation/generator.hpp"

#include <algorithm>

#include "base/value_info.hpp"
#include "exec/eager.hpp"
#include "tasks/model_inputs.hpp"

namespace muster::tasks {
namespace {

/// Enough rows for matmuls to be bound by arithmetic, and few enough for a layer's activations to stay in the cache.
constexpr int64_t chunk_tokens = 256;

/// A token alone takes about as long as so many of a prompt.
constexpr int64_t tokens_for_one = 8;

ModelOptions model_options(const GeneratorOptions& options) {
    return {
        .devices = options.devices, .threads = options.threads, .precision = options.precision, .cache = options.cache};
}

void check_prompt(const TokenIds& prompt, std::optional<int64_t> context, std::optional<int64_t> vocabulary) {
    require(!prompt.empty(), "the prompt is empty; give at least one token");
    require(std::ssize(prompt) <= context.value_or(INT64_MAX),
            "the prompt has {} tokens, but the model's context is {}", prompt.size(), context.value_or(0));
    for (const int64_t token : prompt) {
        require(token >= 0, "the prompt has the token {}, which is negative", token);
        require(token < vocabulary.value_or(INT64_MAX), "the prompt has the token {}, but the vocabulary has only {}",
                token, vocabulary.value_or(0));
    }
}

int64_t limit_for(int64_t prompt, const GenerationConfig& settings) {
    const int64_t context = settings.context.value_or(INT64_MAX);
    if (settings.max_new_tokens) return prompt + std::min(*settings.max_new_tokens, context - prompt);
    const int64_t limit = std::min(settings.max_length.value_or(context), context);
    require(prompt < limit || limit == context,
            "the prompt has {} tokens, but the config's max_length is {}; set max_new_tokens", prompt, limit);
    return limit;
}

void take_token(Stream& stream, int64_t token, const GenerationConfig& settings) {
    if (const auto forced = stream.forced.find(stream.length()); forced != stream.forced.end()) token = forced->second;
    if (std::ranges::count(settings.stop, token) > 0) {
        stream.finish = FinishReason::stop;
        return;
    }
    stream.tokens.push_back(token);
    ++stream.report.new_tokens;
    if (stream.length() >= stream.limit) stream.finish = FinishReason::length;
}

}  // namespace

Generator::Generator(const std::filesystem::path& path, const GeneratorOptions& options,
                     schedule::Calibrations& calibrations)
    : files(find_export(path)),
      config(read_generation_config(files.folder)),
      with_past_(files.decoder_with_past ? std::make_unique<Stage>(*files.decoder_with_past, model_options(options),
                                                                   calibrations, config, nullptr)
                                         : nullptr),
      first_(files.decoder, model_options(options), calibrations, config, with_past_.get()),
      encoder_(files.encoder ? std::make_unique<LoadedModel>(onnx::import_file(*files.encoder, {}),
                                                             model_options(options), calibrations)
                             : nullptr),
      prefixes_(later_stage().model()),
      device_(later_stage().model().preferred_device()) {}

const std::vector<ValueInfo>& Generator::encoder_inputs() const {
    static const std::vector<ValueInfo> none;
    return encoder_ ? encoder_->inputs : none;
}

Stream Generator::open(TokenIds prompt, const GenerationConfig& settings, std::uint64_t seed,
                       std::map<std::string, StridedTensor> inputs) const {
    Stream stream{.inputs = std::move(inputs), .forced = settings.forced};
    require(!encoder_ || !stream.inputs.empty(), "the model has an encoder, so `inputs` must give its {}",
            list_inputs(encoder_inputs()));
    if (prompt.empty() && encoder_ && settings.start_token) {
        prompt = {*settings.start_token};
        if (settings.no_timestamps)
            stream.forced[stream.forced.empty() ? 1 : stream.forced.rbegin()->first + 1] = *settings.no_timestamps;
    }
    check_prompt(prompt, settings.context, first_.vocabulary());
    stream.tokens = std::move(prompt);
    stream.prompt = stream.report.prompt_tokens = stream.length();
    stream.first_free = std::max(stream.prompt, stream.forced.empty() ? 0 : stream.forced.rbegin()->first + 1);
    stream.dice.seed(seed);
    stream.limit = limit_for(stream.prompt, settings);
    if (settings.forced_last) stream.forced[stream.limit - 1] = *settings.forced_last;
    if (stream.limit == stream.prompt) stream.finish = FinishReason::length;
    stream.report.notes = settings.notes;
    if (!first_.has_state())
        stream.report.notes.emplace_back(
            "the export has no past, so each token runs all before it again, which is slow");
    return stream;
}

Held Generator::encode(const std::map<std::string, StridedTensor>& inputs, std::vector<std::string>& notes) {
    Held given(inputs.begin(), inputs.end());
    if (encoder_) {
        if (given.contains("input_ids") && find_named(encoder_->inputs, {"attention_mask"})) {
            const Shape& shape = given.at("input_ids").shape();
            given.try_emplace("attention_mask", host_tensor(TokenIds(static_cast<size_t>(shape.numel()), 1), shape));
        }
        Request request;
        request.inputs.assign(given.begin(), given.end());
        ir::Objects arguments = encoder_->bind_inputs(request, {}, notes);
        const ir::Objects outputs = encoder_->call(encoder_->executable_on(device_), arguments, {}, {});
        Held encoded{{"encoder_hidden_states", tensor_for(encoder_->outputs[0], outputs[0])}};
        if (given.contains("attention_mask")) encoded["encoder_attention_mask"] = given.at("attention_mask");
        given = std::move(encoded);
    }

    Held held;
    for (const Stage* stage : {&first_, &later_stage()}) {
        for (const ValueInfo& declared : stage->needs()) {
            const auto found = given.find(declared.name);
            if (found == given.end() && !declared.is_optional) refuse_missing(declared, stage->needs());
            if (found != given.end())
                held[declared.name] =
                    exec::moved_to(tensor_for(declared, coerced_whole(declared, found->second, notes)), device_);
        }
    }
    for (const auto& [name, tensor] : inputs)
        require(encoder_ || held.contains(name), "the model has no encoder, nor any use for the input '{}'", name);
    return held;
}

void Generator::begin(Stream& stream) {
    stream.held = encode(stream.inputs, stream.report.notes);
    stream.inputs.clear();
    stream.has_begun = true;
    if (!stream.held.empty()) return;
    const bool takes_chunks = !with_past_ && first_.takes_chunks();
    Prefixes::Match match =
        prefixes_.take(stream.tokens, takes_chunks ? 1 : stream.prompt - stream.prompt / tokens_for_one - 1);
    stream.cached = stream.report.reused_tokens = match.length;
    stream.held = std::move(match.held);
    stream.owns_caches = match.is_own;
}

void Generator::step(std::span<Stream* const> streams, int64_t fresh, Held& held, const GenerationConfig& settings) {
    Stream& leader = **std::ranges::max_element(streams, {}, &Stream::cached);
    Stage& stage = leader.cached == 0 ? first_ : later_stage();
    const bool counts = leader.cached + fresh == leader.length();
    const std::vector<Sequence*> sequences(streams.begin(), streams.end());
    Step step{std::ssize(streams), fresh, leader.cached, {}, {}, {}, sampler_inputs_for(sequences, settings, counts)};
    for (const Stream* stream : streams) {
        for (int64_t position = stream->cached; position < stream->cached + fresh; ++position) {
            step.tokens.push_back(stream->tokens[position]);
            step.positions.push_back(position);
        }
        const int64_t padding = step.past - stream->cached;
        const auto row = step.mask.insert(step.mask.end(), step.past + fresh, 1);
        std::fill_n(padding > 0 && stage.padding() == Stage::Padding::after ? step.mask.end() - padding : row, padding,
                    0);
    }

    const CacheUse use{leader.owns_caches, true, std::min(leader.prompt + 1, leader.limit),
                       config.context.value_or(INT64_MAX), &leader.report.notes};
    const TokenIds tokens = stage.run(device_, std::move(step), held, use, leader.report.plans);
    for (Stream* stream : streams) {
        stream->cached += stage.has_state() ? fresh : 0;
        stream->owns_caches = true;
    }
    for (size_t row = 0; counts && row < streams.size(); ++row) {
        if (tokens[row] >= 0) continue;
        streams[row]->finish = FinishReason::length;
        fail(ErrorCode::invalid_argument, "the model's logits are NaN after {} tokens", streams[row]->length());
    }
    for (size_t row = 0; counts && row < streams.size(); ++row) take_token(*streams[row], tokens[row], settings);
}

void Generator::advance(Stream& stream, const GenerationConfig& settings) {
    const schedule::Stopwatch clock;
    double& seconds = stream.length() == stream.prompt ? stream.report.prompt_seconds : stream.report.new_seconds;
    if (!stream.has_begun) begin(stream);
    const bool takes_chunks = !with_past_ && first_.takes_chunks() && first_.has_state();
    for (const int64_t length = stream.length(); stream.length() == length && !stream.finish;) {
        // The odd chunk goes first, so that all others share a plan.
        const int64_t left = length - stream.cached;
        const int64_t fresh = takes_chunks ? (left - 1) % chunk_tokens + 1 : stream.cached == 0 ? left : 1;
        step(std::array{&stream}, fresh, stream.held, settings);
    }
    seconds += clock.seconds();
}

void Generator::close(Stream& stream) {
    if (stream.owns_caches)
        prefixes_.keep({stream.tokens.begin(), stream.tokens.begin() + stream.cached}, std::move(stream.held));
    stream.held.clear();
}

}  // namespace muster::tasks
