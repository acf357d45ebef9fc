#pragma once

// An ONNX file as a tree of fields, so that one can change while the lengths around it stay right.

#include <cstdint>
#include <optional>
#include <protozero/types.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace muster::fuzz {

/// The messages of onnx.proto that Muster reads. Any other field is a leaf.
enum class Message : std::uint8_t {
    none,
    model,
    opset,
    function,
    graph,
    node,
    attribute,
    tensor,
    entry,
    value,
    type,
    tensor_type,
    shape,
    axis,
};

struct Field {
    std::uint32_t tag = 0;
    protozero::pbf_wire_type wire = protozero::pbf_wire_type::length_delimited;
    Message message = Message::none;
    std::uint64_t bits = 0;  ///< of a number
    std::string text;
    std::vector<Field> children;

    static Field of_text(std::uint32_t tag, std::string_view text) { return {.tag = tag, .text = std::string(text)}; }
    static Field of_integer(std::uint32_t tag, std::int64_t value);
    static Field of_real(std::uint32_t tag, float value);

    /// The first child with that tag, or null.
    Field* find(std::uint32_t child);
};

/// Nothing if the bytes are not well formed.
std::optional<Field> decode_model(std::string_view bytes);

/// The contents of a message.
std::string encode(const Field& message);

}  // namespace muster::fuzz
