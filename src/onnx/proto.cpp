// Field numbers are those of onnx.proto. A field of an unexpected wire type is skipped like an unknown one.

#include "onnx/proto.hpp"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/file_kind.hpp"
#include "onnx/skeleton.hpp"

namespace muster::onnx::proto {
namespace {

using Reader = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }
constexpr uint32_t bytes(uint32_t field) { return protozero::tag_and_type(field, Wire::length_delimited); }

Reader reader_of(std::string_view message) { return {message.data(), message.size()}; }

std::string_view view(Reader& reader) {
    const protozero::data_view data = reader.get_view();
    return {data.data(), data.size()};
}

std::string_view domain(Reader& reader) {
    const std::string_view name = view(reader);
    return name == "ai.onnx" ? "" : name;
}

/// Repeated numbers may come one by one or packed.
void append_integers(Reader& reader, Ints& list) {
    if (reader.wire_type() == Wire::varint) return list.push_back(reader.get_int64());
    for (const int64_t value : reader.get_packed_int64()) list.push_back(value);
}

/// The last field of that number, which must be text or a message.
std::string_view field_of(std::string_view message, uint32_t field) {
    std::string_view found;
    for (Reader reader = reader_of(message); reader.next(field, Wire::length_delimited);) found = view(reader);
    return found;
}

Tensor parse_tensor(std::string_view message) {
    Tensor tensor{.encoded = message};
    Tensor::Stored stored;
    for (Reader reader = reader_of(message); reader.next();) {
        switch (reader.tag_and_type()) {
            case varint(1):
            case bytes(1): append_integers(reader, tensor.sizes); break;
            case varint(2): tensor.type = reader.get_int64(); break;
            case bytes(8): tensor.name = view(reader); break;
            case bytes(9): tensor.raw_data = view(reader); break;
            case bytes(13): {
                const std::string_view entry = view(reader);
                tensor.external_data[field_of(entry, 1)] = field_of(entry, 2);
                break;
            }
            case varint(14): tensor.is_external = reader.get_int64() == 1; break;
            case varint(stored_offset): stored.offset = reader.get_uint64(); break;
            case varint(stored_size): stored.size = reader.get_uint64(); break;
            case varint(is_stored_raw):
                stored.is_raw = reader.get_uint64() != 0;
                tensor.stored = stored;
                break;
            default: reader.skip();
        }
    }
    return tensor;
}

std::vector<Declaration::Axis> parse_shape(Reader shape) {
    std::vector<Declaration::Axis> axes;
    while (shape.next(1, Wire::length_delimited)) {
        const std::string_view message = view(shape);
        Declaration::Axis& axis = axes.emplace_back(Declaration::Axis{.name = field_of(message, 2)});
        for (Reader reader = reader_of(message); reader.next(1, Wire::varint);) axis.size = reader.get_int64();
        if (axis.size && *axis.size < 0) axis.size.reset();  // how some exporters say "any"
    }
    return axes;
}

Declaration parse_declaration(std::string_view message) {
    Declaration declaration{.name = field_of(message, 1)};
    std::string_view type = field_of(message, 2);
    const auto unwrap = [&](uint32_t field) {
        const std::string_view wrapper = field_of(type, field);
        if (!wrapper.empty()) type = field_of(wrapper, 1);
        return !wrapper.empty();
    };
    declaration.is_optional = unwrap(9);
    declaration.is_sequence = unwrap(4);
    for (Reader reader = reader_of(type); reader.next(); reader.skip()) {
        switch (reader.tag_and_type()) {
            case bytes(4): declaration.container = "sequence"; break;
            case bytes(5): declaration.container = "map"; break;
            case bytes(7): declaration.container = "opaque"; break;
            case bytes(8): declaration.container = "sparse tensor"; break;
            case bytes(9): declaration.container = "optional"; break;
            default: break;
        }
    }
    for (Reader reader = reader_of(field_of(type, 1)); reader.next();) {
        switch (reader.tag_and_type()) {
            case varint(1): declaration.type = reader.get_int64(); break;
            case bytes(2): declaration.shape = parse_shape(reader.get_message()); break;
            default: reader.skip();
        }
    }
    return declaration;
}

Graph parse_graph(Reader reader, int depth);

Attribute parse_attribute(Reader reader, int depth) {
    Attribute attribute{.encoded_size = reader.length()};
    Ints integers;
    std::vector<double> reals;
    std::string words;
    int64_t kind = 0;
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case bytes(1): attribute.name = view(reader); break;
            case fixed32(2): attribute.content = double{reader.get_float()}; break;
            case varint(3): attribute.content = reader.get_int64(); break;
            case bytes(4): attribute.content = reader.get_string(); break;
            case bytes(5): attribute.tensors.push_back(parse_tensor(view(reader))); break;
            case bytes(6): attribute.graphs.push_back(parse_graph(reader.get_message(), depth + 1)); break;
            case fixed32(7): reals.push_back(reader.get_float()); break;
            case bytes(7):
                for (const float value : reader.get_packed_float()) reals.push_back(value);
                break;
            case varint(8):
            case bytes(8): append_integers(reader, integers); break;
            case bytes(9): words += (words.empty() ? "" : ",") + reader.get_string(); break;
            case varint(20): kind = reader.get_int64(); break;
            case bytes(21): attribute.reference = view(reader); break;
            default: reader.skip();
        }
    }
    // Writers may leave out a zero or an empty list; then only the declared kind tells what was meant.
    enum Kind : std::uint8_t { real = 1, integer = 2, text = 3, real_list = 6, integer_list = 7 };
    if (attribute.content) return attribute;
    if (kind == real) attribute.content = 0.0;
    if (kind == integer) attribute.content = int64_t{0};
    if (kind == text || !words.empty()) attribute.content = std::move(words);
    if (kind == real_list || !reals.empty()) attribute.content = std::move(reals);
    if (kind == integer_list || !integers.empty()) attribute.content = std::move(integers);
    return attribute;
}

Node parse_node(Reader reader, int depth) {
    Node node;
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case bytes(1): node.inputs.push_back(view(reader)); break;
            case bytes(2): node.outputs.push_back(view(reader)); break;
            case bytes(3): node.name = view(reader); break;
            case bytes(4): node.type = view(reader); break;
            case bytes(5): node.attributes.push_back(parse_attribute(reader.get_message(), depth)); break;
            case bytes(7): node.domain = domain(reader); break;
            case bytes(8): node.overload = view(reader); break;
            default: reader.skip();
        }
    }
    if (node.type.empty()) fail(ErrorCode::invalid_file, "is damaged: a node has no operator");
    return node;
}

Graph parse_graph(Reader reader, int depth) {
    if (depth > max_nesting) fail(ErrorCode::invalid_file, "nests graphs more than {} deep", max_nesting);
    Graph graph;
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case bytes(1): graph.nodes.push_back(parse_node(reader.get_message(), depth)); break;
            case bytes(2): graph.name = view(reader); break;
            case bytes(10): graph.description = view(reader); break;
            case bytes(5): graph.initializers.push_back(parse_tensor(view(reader))); break;
            case bytes(11): graph.inputs.push_back(parse_declaration(view(reader))); break;
            case bytes(12): graph.outputs.push_back(parse_declaration(view(reader))); break;
            case bytes(13): graph.values.push_back(parse_declaration(view(reader))); break;
            case bytes(15): graph.sparse_initializers.push_back(parse_tensor(field_of(view(reader), 1)).name); break;
            default: reader.skip();
        }
    }
    return graph;
}

void add_opset(Reader reader, Opsets& opsets) {
    std::string_view name;
    int64_t version = 0;
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case bytes(1): name = domain(reader); break;
            case varint(2): version = reader.get_int64(); break;
            default: reader.skip();
        }
    }
    opsets[name] = version;
}

Function parse_function(Reader reader) {
    Function function{.encoded_size = reader.length()};
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case bytes(1): function.name = view(reader); break;
            case bytes(4): function.body.inputs.push_back({view(reader)}); break;
            case bytes(5): function.body.outputs.push_back({view(reader)}); break;
            case bytes(7): function.body.nodes.push_back(parse_node(reader.get_message(), 0)); break;
            case bytes(9): add_opset(reader.get_message(), function.opsets); break;
            case bytes(10): function.domain = domain(reader); break;
            case bytes(11): function.defaults.push_back(parse_attribute(reader.get_message(), 0)); break;
            case bytes(13): function.overload = view(reader); break;
            default: reader.skip();
        }
    }
    return function;
}

/// Checks the outermost fields alone, which tells a cut or foreign file from one that is damaged inside.
void check_outline(std::string_view skeleton, const InputFile& file) {
    bool has_version = false;
    bool has_graph = false;
    bool is_cut = false;
    bool is_sound = false;
    try {
        for (Reader reader = reader_of(skeleton); reader.next(); reader.skip()) {
            has_version |= reader.tag_and_type() == varint(1);
            has_graph |= reader.tag_and_type() == bytes(7);
        }
        is_sound = true;
    } catch (const protozero::end_of_buffer_exception&) {
        is_cut = true;
    } catch (const protozero::exception&) {
        is_cut = false;
    }
    if (is_sound && has_graph) return;
    if (const std::string_view kind = formats::identify_file(file).description; !kind.empty()) {
        fail(ErrorCode::invalid_file, "is {}, not an ONNX model", kind);
    }
    if (has_version && (is_cut || is_sound) && static_cast<uint32_t>(skeleton.front()) == varint(1)) {
        fail(ErrorCode::invalid_file, "is truncated: it ends after {} bytes, before the model does", file.size());
    }
    fail(ErrorCode::invalid_file, "is not an ONNX model{}", has_version && has_graph ? ", or is damaged" : "");
}

template <class T>
void append_bytes(std::vector<std::byte>& data, T value, size_t width = sizeof(T)) {
    data.resize(data.size() + width);
    std::memcpy(data.data() + data.size() - width, &value, width);
}

}  // namespace

Model parse_model(const InputFile& file) try {
    Model model{.skeleton = std::make_unique<const std::string>(read_skeleton(file)), .encoded_size = file.size()};
    check_outline(*model.skeleton, file);
    for (Reader reader = reader_of(*model.skeleton); reader.next();) {
        switch (reader.tag_and_type()) {
            case varint(1): model.ir_version = reader.get_int64(); break;
            case bytes(2): model.producer = view(reader); break;
            case bytes(3): model.producer_version = view(reader); break;
            case bytes(4): model.domain = view(reader); break;
            case varint(5): model.version = reader.get_int64(); break;
            case bytes(6): model.description = view(reader); break;
            case bytes(7): model.graph = parse_graph(reader.get_message(), 0); break;
            case bytes(8): add_opset(reader.get_message(), model.opsets); break;
            case bytes(14): {
                const std::string_view entry = view(reader);
                model.metadata[field_of(entry, 1)] = field_of(entry, 2);
                break;
            }
            case bytes(25): model.functions.push_back(parse_function(reader.get_message())); break;
            default: reader.skip();
        }
    }
    if (model.opsets.empty()) {
        // Operator sets came with the third version of the format. They are written after the graph.
        if (model.ir_version >= 3) fail(ErrorCode::invalid_file, "is truncated or damaged: it names no operator set");
        model.opsets[""] = 1;
    }
    return model;
} catch (const protozero::exception&) {
    fail(ErrorCode::invalid_file, "is damaged: a part of the model cannot be decoded");
}

std::vector<std::byte> typed_data(const Tensor& tensor, const InputFile& file, size_t width) try {
    const auto message =
        tensor.stored ? file.read(tensor.stored->offset, tensor.stored->size) : std::vector<std::byte>();
    std::vector<std::byte> data;
    for (Reader reader = reader_of(tensor.stored ? as_text(message) : tensor.encoded); reader.next();) {
        switch (reader.tag_and_type()) {
            case fixed32(4): append_bytes(data, reader.get_fixed32()); break;
            case fixed64(10): append_bytes(data, reader.get_fixed64()); break;
            case bytes(4):
            case bytes(10):
                for (const char byte : view(reader)) append_bytes(data, byte);
                break;
            case varint(5):
            case varint(7):
            case varint(11): append_bytes(data, reader.get_uint64(), width); break;
            case bytes(5):
            case bytes(7):
            case bytes(11):
                for (const std::uint64_t value : reader.get_packed_uint64()) append_bytes(data, value, width);
                break;
            default: reader.skip();
        }
    }
    return data;
} catch (const protozero::exception&) {
    fail(ErrorCode::invalid_file, "is damaged: the tensor '{}' cannot be decoded", tensor.name);
}

}  // namespace muster::onnx::proto
