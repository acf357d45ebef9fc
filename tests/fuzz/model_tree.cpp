#include "fuzz/model_tree.hpp"

#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace muster::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Nesting {
    Message outer;
    std::uint32_t tag;
    Message inner;
};

Message message_at(Message outer, std::uint32_t tag) {
    using enum Message;
    static constexpr Nesting nestings[] = {
        {model, 7, graph},       {model, 8, opset},         {model, 25, function}, {function, 7, node},
        {function, 9, opset},    {function, 11, attribute}, {graph, 1, node},      {graph, 5, tensor},
        {graph, 11, value},      {graph, 12, value},        {node, 5, attribute},  {attribute, 5, tensor},
        {attribute, 6, graph},   {tensor, 13, entry},       {value, 2, type},      {type, 1, tensor_type},
        {tensor_type, 2, shape}, {shape, 1, axis},
    };
    for (const Nesting& nesting : nestings) {
        if (nesting.outer == outer && nesting.tag == tag) return nesting.inner;
    }
    return none;
}

void decode_into(Field& parent, protozero::pbf_reader reader) {
    while (reader.next()) {
        Field& field = parent.children.emplace_back(Field{reader.tag(), reader.wire_type()});
        switch (field.wire) {
            case Wire::varint: field.bits = reader.get_uint64(); break;
            case Wire::fixed32: field.bits = reader.get_fixed32(); break;
            case Wire::fixed64: field.bits = reader.get_fixed64(); break;
            default:
                field.message = message_at(parent.message, field.tag);
                if (field.message == Message::none) {
                    field.text = reader.get_string();
                } else {
                    decode_into(field, reader.get_message());
                }
        }
    }
}

}  // namespace

Field Field::of_integer(std::uint32_t tag, std::int64_t value) {
    return {.tag = tag, .wire = Wire::varint, .bits = static_cast<std::uint64_t>(value)};
}

Field Field::of_real(std::uint32_t tag, float value) {
    return {.tag = tag, .wire = Wire::fixed32, .bits = std::bit_cast<std::uint32_t>(value)};
}

Field* Field::find(std::uint32_t child) {
    const auto found = std::ranges::find(children, child, &Field::tag);
    return found != children.end() ? &*found : nullptr;
}

std::optional<Field> decode_model(std::string_view bytes) try {
    Field model{.message = Message::model};
    decode_into(model, {bytes.data(), bytes.size()});
    return model;
} catch (const protozero::exception&) {
    return std::nullopt;
}

std::string encode(const Field& message) {
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    for (const Field& field : message.children) {
        switch (field.wire) {
            case Wire::varint: writer.add_uint64(field.tag, field.bits); break;
            case Wire::fixed32: writer.add_fixed32(field.tag, static_cast<std::uint32_t>(field.bits)); break;
            case Wire::fixed64: writer.add_fixed64(field.tag, field.bits); break;
            default: writer.add_string(field.tag, field.message == Message::none ? field.text : encode(field));
        }
    }
    return bytes;
}

}  // namespace muster::fuzz
