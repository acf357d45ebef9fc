// Changes a model's numbers, attributes and wiring, and keeps it well formed. Random bytes seldom get past the parser,
// and so seldom reach a shape rule. Tags are those of onnx.proto.

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <random>

#include "base/elements.hpp"
#include "base/text.hpp"
#include "fuzz/model_tree.hpp"
#include "fuzz/support.hpp"
#include "onnx/operator.hpp"
#include "onnx/weights.hpp"

namespace muster::fuzz {
namespace {

class Mutator {
public:
    Mutator(Field& model, std::minstd_rand& random) : random_(random) { collect(model); }

    /// One change, after which this object is spent.
    void mutate() && {
        switch (below(12)) {
            case 0:
            case 1: return change_field_of(Message::attribute);
            case 2: return change_field_of(Message::axis);
            case 3: return change_field_of(Message::shape);
            case 4: return change_field_of(Message::tensor);
            case 5:
            case 6: return change_element();
            case 7: return add_attribute();
            case 8: return rewire();
            case 9: return append_node();
            case 10: return change_size_everywhere();
            default: return change_field_of(messages_[below(messages_.size())]->message);
        }
    }

private:
    size_t below(size_t bound) { return random_() % bound; }

    void collect(Field& message) {
        messages_.push_back(&message);
        for (Field& field : message.children) {
            if (field.message != Message::none) collect(field);
        }
    }

    Field* any(Message kind) {
        Field* chosen = nullptr;
        size_t seen = 0;
        for (Field* message : messages_) {
            if (message->message == kind && below(++seen) == 0) chosen = message;
        }
        return chosen;
    }

    /// Mostly small, and otherwise beside a power of two where some limit or type ends.
    int64_t integer() {
        if (below(3) != 0) return static_cast<int64_t>(below(2) == 0 ? below(3) : below(18)) - (below(4) == 0 ? 4 : 0);
        constexpr std::array powers{7, 8, 15, 30, 31, 32, 40, 47, 48, 62, 63, 63};
        const std::uint64_t size = (std::uint64_t{1} << powers[below(powers.size())]) - below(2);
        return static_cast<int64_t>(below(4) == 0 ? -size : size);
    }

    float real() {
        using Limits = std::numeric_limits<float>;
        constexpr std::array reals{
            0.5F, 0.3F, 1e-9F, Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
        return below(2) == 0 ? static_cast<float>(integer())
                             : reals[below(reals.size())] * (below(4) == 0 ? -1.F : 1.F);
    }

    /// Gives a number another value, or drops or repeats any field.
    void change_field_of(Message kind) {
        Field* message = any(kind);
        if (message == nullptr || message->children.empty()) return;
        std::vector<Field>& fields = message->children;
        const auto field = fields.begin() + static_cast<std::ptrdiff_t>(below(fields.size()));
        const bool is_number = field->wire != protozero::pbf_wire_type::length_delimited;
        if (is_number && below(4) != 0) {
            const bool is_integer = field->wire == protozero::pbf_wire_type::varint;
            *field = is_integer ? Field::of_integer(field->tag, integer()) : Field::of_real(field->tag, real());
        } else if (below(2) == 0) {
            fields.erase(field);
        } else {
            fields.insert(field, Field(*field));
        }
        if (kind == Message::tensor) fit_data(*message);
    }

    /// Sizes that must agree between tensors go on agreeing.
    void change_size_everywhere() {
        Field* axis = any(Message::axis);
        if (axis == nullptr || axis->find(1) == nullptr) return;
        const std::uint64_t old_size = axis->find(1)->bits;
        const int64_t size = integer();
        for (Field* message : messages_) {
            if (message->message != Message::axis && message->message != Message::tensor) continue;
            for (Field& field : message->children) {
                if (field.tag == 1 && field.bits == old_size) field.bits = static_cast<std::uint64_t>(size);
            }
            if (message->message == Message::tensor) fit_data(*message);
        }
    }

    static std::optional<DType> dtype_of(Field& tensor) {
        const Field* type = tensor.find(2);
        if (type == nullptr || tensor.find(9) == nullptr) return std::nullopt;
        return onnx::find_dtype(static_cast<int64_t>(type->bits));
    }

    static void fit_data(Field& tensor) {
        constexpr std::uint64_t most_bytes = 2048;
        const std::optional<DType> dtype = dtype_of(tensor);
        if (!dtype) return;
        std::uint64_t bytes = size_of(*dtype);
        for (const Field& field : tensor.children) {
            if (field.tag == 1) bytes = std::min(bytes * std::min(field.bits, most_bytes), most_bytes);
        }
        if (bytes < most_bytes) tensor.find(9)->text.resize(bytes);
    }

    void change_element() {
        Field* tensor = any(Message::tensor);
        const std::optional<DType> dtype = tensor != nullptr ? dtype_of(*tensor) : std::nullopt;
        if (!dtype) return;
        std::string& data = tensor->find(9)->text;
        const size_t width = size_of(*dtype);
        if (data.size() < width) return;
        alignas(8) std::array<char, 8> element{};
        is_float(*dtype) ? store_element(*dtype, element.data(), 0, real())
                         : store_element(*dtype, element.data(), 0, integer());
        std::memcpy(&data[below(data.size() / width) * width], element.data(), width);
    }

    /// One that the node's operator takes. Its row does not tell numbers from lists, so that is guessed.
    void add_attribute() {
        Field* node = any(Message::node);
        const onnx::Operator* row = node && node->find(4) ? onnx::find_operator("", node->find(4)->text) : nullptr;
        if (row == nullptr || row->attributes.empty()) return;
        const std::vector<std::string_view> entries = split(row->attributes, ' ');
        const std::vector<std::string_view> parts = split(entries[below(entries.size())], '=');
        Field attribute{.tag = 5, .message = Message::attribute, .children = {Field::of_text(1, parts[0])}};
        if (parts.size() > 1 && parts[1] != "TYPE") {
            const std::vector<std::string_view> choices = split(parts[1], '|');
            attribute.children.push_back(Field::of_text(4, choices[below(choices.size())]));
        } else if (below(2) == 0) {
            attribute.children.push_back(below(4) == 0 ? Field::of_real(2, real()) : Field::of_integer(3, integer()));
        } else {
            for (size_t left = 1 + below(4); left > 0; --left)
                attribute.children.push_back(Field::of_integer(8, integer()));
        }
        node->children.push_back(std::move(attribute));
    }

    /// The name of an input, an initializer or a node's output.
    std::string any_value() {
        constexpr std::array<std::pair<Message, std::uint32_t>, 3> names{
            {{Message::value, 1}, {Message::tensor, 8}, {Message::node, 2}}};
        for (int tries = 0; tries < 4; ++tries) {
            const auto [kind, tag] = names[below(names.size())];
            if (Field* message = any(kind); message && message->find(tag)) return message->find(tag)->text;
        }
        return {};
    }

    void rewire() {
        Field* node = any(Message::node);
        if (node == nullptr) return;
        for (Field& field : node->children) {
            if (field.tag != 1 || below(2) == 0) continue;
            field.text = below(4) == 0 ? "" : any_value();
            return;
        }
        node->children.push_back(Field::of_text(1, any_value()));
    }

    /// Any operator, of any values, whose result becomes an output.
    void append_node() {
        Field* graph = any(Message::graph);
        if (graph == nullptr) return;
        const onnx::Topic& topic = onnx::topics()[below(onnx::topics().size())];
        const onnx::Operator& row = topic.rows[below(topic.rows.size())];
        const std::string name = "v" + std::to_string(below(1000));
        Field node{.tag = 1,
                   .message = Message::node,
                   .children = {Field::of_text(2, name), Field::of_text(4, row.name), Field::of_text(7, topic.domain)}};
        for (size_t i = 0; i < row.arity.required; ++i) node.children.push_back(Field::of_text(1, any_value()));
        graph->children.push_back(std::move(node));
        graph->children.push_back({.tag = 12, .message = Message::value, .children = {Field::of_text(1, name)}});
    }

    std::minstd_rand& random_;
    std::vector<Field*> messages_;
};

}  // namespace
}  // namespace muster::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size, unsigned seed) {
    using namespace muster::fuzz;
    std::minstd_rand random(seed);
    std::optional<Field> model = decode_model(muster::as_text(bytes_of(data, size)));
    if (!model || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);

    Mutator(*model, random).mutate();
    const std::string bytes = encode(*model);
    if (bytes.empty() || bytes.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
    std::memcpy(data, bytes.data(), bytes.size());
    return bytes.size();
}
