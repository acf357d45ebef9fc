// Names do not tell a mask from other inputs, nor whether its ones mean "keep" (attention_mask) or "hide"
// (src_key_padding_mask). So each input is tried: with all features set to zero, what is left of the attention scores
// shows which keys it hides.

#include "tasks/embedding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "exec/eager.hpp"
#include "ir/primitive_list.hpp"

namespace muster::tasks {
namespace {

using ir::Constant;
using ir::PrimitiveList;

constexpr int64_t trial_size = 6;          // of every open axis
constexpr double hidden_score = -100;      // its weight after the softmax is below any float's precision
constexpr double additive_padding = -1e4;  // the mildest that models use

bool is_marked(int64_t token) { return token % 3 == 1; }

std::vector<op::Type> trial_types(const std::vector<ValueInfo>& inputs, int64_t rows) {
    std::vector<op::Type> types;
    for (const ValueInfo& input : inputs) {
        Shape& shape = types.emplace_back(input.dtype.value_or(DType::f32), Shape{}).shape;
        for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>(2)))
            shape.push_back(axis.size.value_or(shape.empty() ? rows : trial_size));
    }
    return types;
}

bool is_table_lookup(const PrimitiveList::Node& node) {
    return node.primitive.as<op::Gather>() != nullptr && node.inputs[0].is_constant() && node.inputs[0].rank() > 1 &&
           is_float(node.type.dtype);
}

bool makes_features(const PrimitiveList::Node& node) {
    const op::Primitive& primitive = node.primitive;
    return is_table_lookup(node) || primitive.as<op::MatMul>() != nullptr || primitive.as<op::Conv>() != nullptr ||
           primitive.as<op::Attention>() != nullptr || primitive.as<op::QuantizedLayer>() != nullptr ||
           primitive.as<op::BlockMatMul>() != nullptr;
}

/// A test for NaN compares a value with itself, and does not count.
bool compares(const PrimitiveList::Node& node) {
    const auto* map = node.primitive.as<op::Map>();
    return map != nullptr && map->steps.back().formula.function == op::Function::equal &&
           node.inputs[0] != node.inputs[1];
}

/// What an attention's softmax takes, or the part of that which a mask adds. Absent for any other node.
op::Value scores_of(const PrimitiveList::Node& node) {
    if (node.primitive.as<op::Attention>() != nullptr) return node.inputs[op::attention_mask];
    const auto* softmax = node.primitive.as<op::Softmax>();
    return softmax != nullptr && softmax->axis == node.type.shape.rank() - 1 ? node.inputs[0] : op::Value{};
}

/// What a model does with one input before it becomes features.
struct InputUse {
    bool is_looked_up = false;  ///< as token ids, types and positions are
    bool is_compared = false;   ///< as ids are with that of the padding
    bool steers_attention = false;
    std::optional<TokenMask> mask;  ///< if it was seen to hide tokens
};

class MaskTrial {
public:
    MaskTrial(const onnx::Imported& model, int64_t rows)
        : inputs_(model.inputs),
          primitives_(model.function, trial_types(inputs_, rows), std::vector<bool>(inputs_.size()),
                      exec::evaluator()) {}

    InputUse use_of(int input) {
        const std::deque<PrimitiveList::Node>& nodes = primitives_.nodes();
        std::vector<bool> is_reached(nodes.size());
        InputUse use;
        for (size_t id = 0; id < nodes.size(); ++id) {
            const PrimitiveList::Node& node = nodes[id];
            const auto reached = [&](op::Value value) { return value && is_reached[value.id()]; };
            if (!use.steers_attention && reached(scores_of(node))) {
                use.steers_attention = true;
                use.mask = mask_shown_by(scores_of(node), input);
            }
            const bool has_reached_input = std::ranges::any_of(node.inputs, reached);
            if (has_reached_input && is_table_lookup(node)) use.is_looked_up = true;
            if (has_reached_input && compares(node)) use.is_compared = true;
            is_reached[id] = node.input_index == input || (has_reached_input && !makes_features(node));
        }
        return use;
    }

private:
    std::optional<TokenMask> mask_shown_by(op::Value scores, int input) {
        const op::Type& type = std::ranges::find(primitives_.nodes(), input, &PrimitiveList::Node::input_index)->type;
        const int64_t tokens = type.shape.rank() >= 2 ? type.shape[-1] : 0;
        if (tokens < 2 || scores.size(-1) != tokens) return {};

        // Another mask may hide everything, either when it is all zeros or when it is all ones.
        const std::string& name = inputs_[input].name;
        for (const double others : {1, 0}) {
            const auto hides = [&](double padding, double token) {
                return hides_marked_keys(scores, input, repeated(type, padding, token), others);
            };
            if (hides(0, 1)) return TokenMask{name, 0, false};
            if (hides(1, 0)) return TokenMask{name, 1, false};
            if (is_float(type.dtype) && hides(additive_padding, 0)) return TokenMask{name, 0, true};
        }
        return {};
    }

    /// Whether exactly the marked keys are hidden from every query, when `input` is `mask`.
    bool hides_marked_keys(op::Value scores, int input, const Constant& mask, double others) {
        std::vector<Constant> values;
        for (int id = 0; id <= scores.id(); ++id) {
            const PrimitiveList::Node& node = primitives_.nodes()[id];
            if (node.constant || node.input_index == input) {
                values.push_back(node.constant ? node.constant : mask);
            } else if (node.input_index >= 0 || makes_features(node)) {
                values.push_back(filled(node.type, makes_features(node) ? 0 : others));
            } else {
                std::vector<Constant> arguments;
                for (const op::Value value : node.inputs) arguments.push_back(value ? values[value.id()] : Constant{});
                values.push_back(primitives_.constants().apply(node.primitive, std::move(arguments), node.type));
            }
        }
        const std::vector<std::byte> bytes = primitives_.constants().read(values.back());
        const int64_t keys = scores.size(-1);
        const int64_t count = scores.shape().numel();
        for (int64_t key = 0; key < keys; ++key) {
            bool is_seen = false;
            for (int64_t i = key; i < count && !is_seen; i += keys)
                is_seen = load_element<double>(scores.dtype(), bytes.data(), i) > hidden_score;
            if (is_seen == is_marked(key)) return false;
        }
        return true;
    }

    Constant filled(const op::Type& type, double value) {
        return expanded(type, 1, [&](int64_t) { return value; });
    }

    /// The same pattern of tokens in every row.
    Constant repeated(const op::Type& type, double marked, double unmarked) {
        return expanded(type, type.shape[-1], [&](int64_t token) { return is_marked(token) ? marked : unmarked; });
    }

    Constant expanded(const op::Type& type, int64_t length, FunctionRef<double(int64_t)> element) {
        std::vector<std::byte> bytes(static_cast<size_t>(length) * size_of(type.dtype));
        for (int64_t i = 0; i < length; ++i) store_element(type.dtype, bytes.data(), i, element(i));
        ir::ConstantPool& constants = primitives_.constants();
        const Constant row = constants.literal({type.dtype, length == 1 ? Shape{} : Shape{length}}, bytes);
        return constants.apply(op::Primitive(op::Expand{type.shape}), {row}, type);
    }

    const std::vector<ValueInfo>& inputs_;
    PrimitiveList primitives_;
};

/// Nothing is known of a model that does not run on made-up sizes and values.
std::vector<InputUse> uses_of_inputs(const onnx::Imported& model) {
    for (const int64_t rows : {trial_size, int64_t{1}}) {  // an export may have kept its example's single row
        try {
            MaskTrial trial(model, rows);
            std::vector<InputUse> uses;
            for (int input = 0; input < std::ssize(model.inputs); ++input) uses.push_back(trial.use_of(input));
            return uses;
        } catch (const PrimitiveList::ReadsData&) {
            break;
        } catch (const Error& error) {
            if (error.code() > ErrorCode::unsupported) throw;
        }
    }
    return {};
}

}  // namespace

std::optional<TokenMask> parse_token_mask(std::string_view text) {
    if (text == "all") return std::nullopt;
    const size_t equals = text.rfind('=');
    const std::string_view name = text.substr(0, equals);
    const std::string_view number = equals == std::string_view::npos ? "" : text.substr(equals + 1);
    TokenMask mask{.keeps_equal = !name.ends_with('!')};
    mask.input = name.substr(0, name.size() - (mask.keeps_equal ? 0 : 1));
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), mask.value);
    require(error == std::errc{} && end == number.data() + number.size() && !std::isnan(mask.value),
            "the tokens to pool must be INPUT=NUMBER, INPUT!=NUMBER or all, not '{}'", text);
    return mask;
}

std::optional<TokenMask> find_token_mask(const onnx::Imported& model, std::string_view pool) {
    std::vector<ValueInfo> inputs = model.inputs;
    for (const onnx::PrunedInput& pruned : model.pruned) inputs.push_back(pruned.info);
    const auto is_real = [](const ValueInfo& input) { return is_float(input.dtype.value_or(DType::f32)); };
    // Padding is made of tokens. Images and samples of sound have none.
    if (inputs.size() == 1 && is_real(inputs[0]) && inputs[0].shape && inputs[0].shape->size() != 3)
        return std::nullopt;
    std::vector<InputUse> uses = uses_of_inputs(model);
    const bool was_tried = !uses.empty() || model.inputs.empty();
    uses.resize(inputs.size());

    std::vector<TokenMask> masks;
    std::vector<TokenMask> masks_by_id;  // the model compares its token ids with the padding's
    std::vector<std::string> unexplained;
    bool has_ids = false;
    bool has_unread_mask = !was_tried;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const InputUse& use = uses[i];
        // Where their use is unknown, floats may be additive and booleans may mark the padding, whatever their name.
        const bool is_unclear =
            !use.mask && (use.steers_attention || !was_tried) && !is_integer(inputs[i].dtype.value_or(DType::f32));
        if (inputs[i].name == "attention_mask" && !is_unclear) {
            masks.push_back(use.mask.value_or(TokenMask{inputs[i].name}));
        } else if (use.mask) {
            (use.is_looked_up ? masks_by_id : masks).push_back(*use.mask);
        } else if (!use.is_looked_up || use.steers_attention || use.is_compared) {
            // A mask is seldom floats, so those come last in the message.
            unexplained.insert(is_real(inputs[i]) ? unexplained.end() : unexplained.begin(), inputs[i].name);
        }
        has_ids |= use.is_looked_up;
        has_unread_mask |= use.steers_attention || use.is_compared;
    }
    if (masks.empty()) masks = masks_by_id;
    if (masks.size() == 1) return masks.front();
    // Without token ids, one input must be the data itself.
    if (masks.empty() && !has_unread_mask && unexplained.size() <= (has_ids ? 0U : 1U)) return std::nullopt;

    if (!masks.empty()) unexplained.clear();
    for (const TokenMask& mask : masks) unexplained.push_back(mask.input);
    fail(ErrorCode::invalid_argument,
         "{0} pooling cannot tell which tokens are padding: the mask may be '{1}'. Pool with {0}:{2}=1 if 1 marks the "
         "real tokens, {0}:{2}=0 if 0 does, {0}:{2}!=N if N marks the padding, or {0}:all if there is none",
         pool, fmt::format("{}", fmt::join(unexplained, "' or '")), unexplained.front());
}

}  // namespace muster::tasks
