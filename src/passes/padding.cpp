// Works back from the outputs, to find the values of which no user needs the padding.

#include "passes/padding.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;
using op::Values;

/// A key whose mask lies this far below another's has no weight. The mildest masks in use add -10,000.
constexpr double hiding_gap = 9000;

/// Counting the tokens is a program of its own, which must cost little beside the layers that it may spare.
constexpr double least_flops = 1 << 24;
constexpr double least_flops_for_one_counted = 200;

/// Which f32 still counts exactly.
constexpr int64_t most_tokens = 1 << 24;

bool is_layer(Value value) { return is_matmul(value) || made_by<op::Conv>(value) || made_by<op::Attention>(value); }

/// What one row of a node's value needs of its inputs.
std::vector<op::Place> input_places(Value value, op::Place place, int64_t rows) {
    const Node& node = node_of(value);
    op::Primitive primitive = node.primitive;
    const op::Places places =
        rows > 1 ? primitive.for_one_row({op::types_of(node.inputs), value.shape(), place, rows}) : std::nullopt;
    return places.value_or(std::vector<op::Place>(node.inputs.size()));
}

class PaddingSearch {
public:
    PaddingSearch(Graph& graph, const Values& order, int64_t tokens)
        : graph_(graph), order_(order), follows_layer_(graph.size()), is_whole_(graph.size()) {
        padding_.tokens = tokens;
        for (const Value value : order) {
            follows_layer_[value.id()] =
                is_layer(value) || std::ranges::any_of(graph[value].inputs, [&](Value in) { return is_late(in); });
            if (const Value states = states_pooled_by(value)) padding_.sentences = states.size(0);
        }
    }

    std::optional<Padding> run() && {
        if (padding_.sentences == 0) return std::nullopt;
        ends_ = op::cast(op::arange(graph_, padding_.tokens) + 1, DType::f32);
        for (const Value root : graph_.roots()) is_whole_[root.id()] = true;
        double spared_flops = 0;
        for (auto value = order_.rbegin(); value != order_.rend(); ++value) {
            if (is_whole_[value->id()]) padding_.padded.erase(value->id());
            if (!is_late(*value)) continue;
            const Demands demands = demands_of(*value);
            for (size_t i = 0; i < demands.size(); ++i) demand(input_of(*value, i), demands[i]);
            if (padding_.can_pack(*value)) spared_flops += graph_[*value].flops();
        }
        if (spared_flops < least_flops) return std::nullopt;

        padding_.lengths = lengths();
        double counting_flops = 0;
        for (const Value value : graph_.ancestry({padding_.lengths})) counting_flops += graph_[value].flops();
        if (padding_.lengths.is_constant() || spared_flops < least_flops_for_one_counted * counting_flops)
            return std::nullopt;
        return std::move(padding_);
    }

private:
    using Places = Padding::Places;

    /// For each input, where its padding lies; nothing if all of it is needed.
    using Demands = std::vector<std::optional<Places>>;

    /// The other values are cheap to compute before the rest, so the lengths may depend on them.
    bool is_late(Value value) const { return value && follows_layer_[value.id()]; }
    bool is_early(Value value) const { return value && !is_late(value); }

    void demand(Value value, const std::optional<Places>& places) {
        if (!is_late(value)) return;
        // Indices are checked, also those that nothing needs.
        const bool may_be_index = is_integer(value.dtype()) && size_of(value.dtype()) >= 4;
        if (!places || may_be_index || padding_.padded.try_emplace(value.id(), *places).first->second != *places)
            is_whole_[value.id()] = true;
    }

    Places places_at(int64_t first_size, int token_axis) const {
        const int64_t sentences = padding_.sentences;
        return {sentences > 1 ? op::Place{0, first_size / sentences} : op::Place{}, {token_axis, 1}};
    }

    Demands demands_of(Value value) {
        Demands demands(node_of(value).inputs.size());
        if (value.shape().numel() == 0) return demands;
        const auto own = padding_.padded.find(value.id());
        if (made_by<op::Attention>(value) != nullptr) {
            demand_of_attention(value, demands);
        } else if (own == padding_.padded.end()) {
            demand_of_pooling(value, demands);
        } else {
            const auto sentences = input_places(value, own->second.sentence, padding_.sentences);
            const auto tokens = input_places(value, own->second.token, padding_.tokens);
            for (size_t i = 0; i < demands.size(); ++i) {
                if (!tokens[i].is_whole() && (padding_.sentences == 1 || !sentences[i].is_whole()))
                    demands[i] = {sentences[i], tokens[i]};
            }
        }
        return demands;
    }

    /// Its input [sentences, tokens, features], if the node picks tokens of that or masks them.
    Value states_pooled_by(Value value) const {
        const Values& inputs = node_of(value).inputs;
        const auto* slice = made_by<op::Slice>(value);
        const auto* gather = made_by<op::GatherElements>(value);
        const auto masks = [&](size_t mask, size_t states) {
            return is_early(inputs[mask]) && !inputs[mask].is_constant() && inputs[states].shape() == value.shape();
        };
        Value states;
        if (slice != nullptr && slice->axis == 1 && slice->step > 0) states = inputs[0];
        if (gather != nullptr && gather->axis == 1 && is_early(inputs[1])) states = inputs[0];
        if (argument_of(value, Function::where) && masks(0, 1) && !is_late(inputs[2])) states = inputs[1];
        if (argument_of(value, Function::mul)) states = masks(1, 0) ? inputs[0] : masks(0, 1) ? inputs[1] : Value{};
        const bool suits = is_late(states) && states.rank() == 3 && states.size(0) == value.size(0) &&
                           states.size(1) == padding_.tokens;
        return suits ? states : Value{};
    }

    void demand_of_pooling(Value value, Demands& demands) {
        const Values& inputs = node_of(value).inputs;
        const Value states = states_pooled_by(value);
        if (!states || states.size(0) != padding_.sentences) return;
        const size_t position = inputs[0] == states ? 0 : 1;
        demands[position] = places_at(padding_.sentences, 1);
        if (const auto* slice = made_by<op::Slice>(value)) {
            least_length_ = std::max(least_length_, slice->start + (slice->count - 1) * slice->step + 1);
            return;
        }
        const Value chooser = with_rank(inputs[1 - position], 3);
        if (made_by<op::GatherElements>(value) != nullptr) {
            const Value index = op::cast(chooser, DType::i64);
            const Value end = op::scalar_like(index, static_cast<double>(padding_.tokens));
            need(op::binary(Function::remainder, index, end) + 1);
        } else {
            const Value is_chosen =
                op::reduce(Function::max, op::cast(op::cast(chooser, DType::boolean), DType::f32), {2}, false);
            need(is_chosen * ends_);
            if (argument_of(value, Function::mul)) padding_.sinks[value.id()] = Padding::Sink::product;
        }
    }

    void demand_of_attention(Value value, Demands& demands) {
        const Values& inputs = node_of(value).inputs;
        const op::Attention& attention = *made_by<op::Attention>(value);
        const int token_axis = value.rank() - 2;
        if (token_axis < 1 || value.size(0) % padding_.sentences != 0) return;
        if (attention.dropout != 0 || inputs[op::attention_lengths]) return;
        const Places places = places_at(value.size(0), token_axis);
        const auto has_tokens = [&](Value input) {
            return input.rank() == value.rank() && input.size(0) == value.size(0) && input.size(-2) == padding_.tokens;
        };
        const auto own = padding_.padded.find(value.id());
        if (own != padding_.padded.end() && (own->second != places || !has_tokens(inputs[op::attention_query])))
            padding_.padded.erase(own);
        const bool has_padded_queries = padding_.padded.contains(value.id());
        if (has_padded_queries) demands[op::attention_query] = places;

        if (!has_tokens(inputs[op::attention_key]) || !has_tokens(inputs[op::attention_value])) return;
        const Value mask = inputs[op::attention_mask];
        if (attention.causal) {
            if (!has_padded_queries) return;  // the real ones see no later key
        } else {
            if (!is_early(mask) || mask.rank() == 0 || mask.size(-1) != padding_.tokens) return;
            const bool is_by_query = has_padded_queries && mask.rank() > 1 && mask.size(-2) == padding_.tokens;
            if (seen_masks_.emplace(mask.id(), value.rank(), is_by_query).second) {
                const Value reach = reach_of_queries(with_rank(mask, value.rank()));
                if (is_by_query) {
                    reaches_.push_back(by_sentence(reach, padding_.tokens));
                } else {
                    need(reach);
                }
            }
        }
        demands[op::attention_key] = demands[op::attention_value] = places;
        padding_.sinks[value.id()] = Padding::Sink::attention;
    }

    /// How many keys each query sees, up to its last that is not hidden. If all are masked alike, it sees them all. NaN
    /// hides nothing.
    Value reach_of_queries(Value mask) {
        const int keys = mask.rank() - 1;
        const Value gap = op::reduce(Function::max, mask, {keys}) - mask;
        const Value is_hidden = op::binary(Function::less, op::scalar_like(gap, hiding_gap), gap);
        return op::reduce(Function::max, op::where(is_hidden, op::scalar_like(ends_, 0), ends_), {keys});
    }

    /// The greatest of all that belongs to one sentence, or to all, and one place along the last `kept` elements.
    Value by_sentence(Value counts, int64_t kept) {
        const int64_t rows = counts.size(0) == 1 ? 1 : padding_.sentences;
        return op::reduce(Function::max, op::reshape(op::cast(counts, DType::f32), {rows, -1, kept}), {1}, false);
    }

    void need(Value counts) { lengths_.push_back(by_sentence(counts, 1)); }

    /// The least that cover what is needed in any case, and all that the queries within them see.
    Value lengths() {
        const auto greatest = [](const Values& values, Value least) {
            for (const Value value : values) least = op::binary(Function::max, least, value);
            return least;
        };
        Value needed = greatest(
            lengths_, op::full(graph_, {padding_.sentences, 1}, static_cast<double>(least_length_), DType::f32));
        if (!reaches_.empty()) {
            const Value is_within = op::binary(Function::less_equal, ends_, op::unsqueeze(ends_, 1));
            const Value reach = op::unsqueeze(greatest(reaches_, needed), 1);
            const Value reach_within =
                op::reduce(Function::max, op::where(is_within, reach, op::scalar_like(reach, 0)), {2}, false);
            const Value suffices = op::binary(Function::less_equal, reach_within, ends_);
            const Value all = op::scalar_like(ends_, static_cast<double>(padding_.tokens));
            needed = op::reduce(Function::min, op::where(suffices, ends_, all), {1});
        }
        return op::cast(op::flatten(needed), DType::i64);
    }

    Graph& graph_;
    const Values& order_;
    std::vector<bool> follows_layer_;
    std::vector<bool> is_whole_;
    std::set<std::tuple<int, int, bool>> seen_masks_;  // ids, with how they were used
    int64_t least_length_ = 1;
    Value ends_;      // 1 to the number of tokens. Counts are f32, whose reductions are the quickest
    Values lengths_;  // [sentences or 1, 1]: so many tokens are needed
    Values reaches_;  // [sentences or 1, tokens]: and so many if that token is
    Padding padding_;
};

}  // namespace

int Padding::leading_axes(Value value) const {
    const auto found = padded.find(value.id());
    if (found == padded.end()) return 0;
    const auto [sentence, token] = found->second;
    const auto lies_at = [&](int64_t inner) { return sentences == 1 || sentence == op::Place{0, inner}; };
    if (token == op::Place{0, 1} && value.size(0) == sentences * tokens && lies_at(tokens)) return 1;
    return token == op::Place{1, 1} && value.size(0) == sentences && value.size(1) == tokens && lies_at(1) ? 2 : 0;
}

bool Padding::can_pack(Value value) const {
    const int leading = leading_axes(value);
    if (leading == 0 || leading == value.rank()) return false;
    const Values& inputs = node_of(value).inputs;
    const auto begins_with = [](Value input, const Shape& first) {
        return input.rank() > first.rank() && input.shape().sub(0, first.rank()) == first;
    };
    if (made_by<op::Reshape>(value) != nullptr)
        return begins_with(inputs[0], {sentences, tokens}) || begins_with(inputs[0], {sentences * tokens});
    if (const auto* slice = made_by<op::Slice>(value)) return slice->axis >= leading;
    if (const auto* reduce = made_by<op::Reduce>(value)) return !reduce->axes.empty() && reduce->axes[0] >= leading;
    if (made_by<op::MatMul>(value) != nullptr) return inputs[op::matmul_weight].rank() == 2;
    return is_matmul(value) || made_by<op::Map>(value) != nullptr || made_by<op::LayerNorm>(value) != nullptr;
}

std::optional<Padding> find_padding(Graph& graph) {
    if (!graph.effects().empty()) return std::nullopt;
    const Values order = graph.ancestry(graph.outputs());
    const auto attention = std::ranges::find_if(order, [](Value value) { return made_by<op::Attention>(value); });
    const int64_t tokens = attention != order.end() ? input_of(*attention, op::attention_key).size(-2) : 0;
    return tokens > 1 && tokens <= most_tokens ? PaddingSearch(graph, order, tokens).run() : std::nullopt;
}

}  // namespace muster::passes
