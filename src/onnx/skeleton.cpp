// Field numbers are those of onnx.proto.

#include "onnx/skeleton.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/text.hpp"
#include "onnx/proto.hpp"

namespace muster::onnx::proto {
namespace {

/// Shapes, axes and scalars lie far below this. Every plan reads them, so they are best in memory.
constexpr int64_t largest_copied_message = 1024;

/// Of the model's own fields, only the graph, functions and metadata have a use for more. A file of another kind may
/// seem to.
constexpr int64_t largest_model_field = 1 << 20;
constexpr std::uint32_t metadata_field = 14;

/// The messages that can hold a tensor.
enum class Message : std::uint8_t { model, function, graph, node, attribute, tensor };

struct Nesting {
    Message outer;
    std::uint32_t field;
    Message inner;
};

constexpr auto nestings = std::to_array<Nesting>({
    {Message::model, 7, Message::graph},
    {Message::model, 25, Message::function},
    {Message::function, 7, Message::node},
    {Message::function, 11, Message::attribute},
    {Message::graph, 1, Message::node},
    {Message::graph, 5, Message::tensor},
    {Message::node, 5, Message::attribute},
    {Message::attribute, 5, Message::tensor},
    {Message::attribute, 6, Message::graph},
});

struct Field {
    std::uint32_t number;
    Range whole;
    std::optional<Range> contents;  ///< of text, a message or packed numbers
};

class SkeletonReader {
public:
    explicit SkeletonReader(const InputFile& file) : file_(file), ahead_(file) {}

    std::string read() && {
        protozero::pbf_writer writer(skeleton_);
        copy_message(Message::model, {0, static_cast<int64_t>(file_.size())}, writer, 0);
        return std::move(skeleton_);
    }

private:
    /// A tag, and a length or a number.
    static Range head_of(Range rest) {
        return {rest.begin, std::min<int64_t>(rest.end, rest.begin + int64_t{2} * protozero::max_varint_length)};
    }

    /// Nothing at the end of `rest`, or at a field that is damaged or cut, whose head is then copied.
    std::optional<Field> next_field(Range& rest) {
        if (rest.size() == 0) return std::nullopt;
        const std::optional<Field> field = decode(rest);
        if (!field) copy(head_of(rest));
        rest.begin = field ? field->whole.end : rest.end;
        return field;
    }

    std::optional<Field> decode(Range rest) try {
        const std::string_view head = as_text(ahead_.view(rest.begin, head_of(rest).size()));
        protozero::pbf_reader reader(head.data(), head.size());
        reader.next();
        const auto offset_of = [&](const char* place) { return rest.begin + (place - head.data()); };
        if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
            const std::uint32_t number = reader.tag();
            reader.skip();
            return Field{number, {rest.begin, offset_of(reader.data().data())}, std::nullopt};
        }
        const char* place = reader.data().data();
        const int64_t size = static_cast<std::uint32_t>(protozero::decode_varint(&place, head.data() + head.size()));
        const Range contents{offset_of(place), offset_of(place) + size};
        if (contents.end > rest.end) return std::nullopt;
        return Field{reader.tag(), {rest.begin, contents.end}, contents};
    } catch (const protozero::exception&) {
        return std::nullopt;
    }

    void copy(Range bytes) {
        for (int64_t at = bytes.begin; at < bytes.end; at += ReadAhead::capacity) {
            skeleton_ += as_text(ahead_.view(at, std::min<size_t>(bytes.end - at, ReadAhead::capacity)));
        }
    }

    void copy_message(Message kind, Range rest, protozero::pbf_writer& writer, int depth) {
        if (kind == Message::tensor) return copy_tensor(rest, writer);
        // Each graph lies in an attribute of a node. The parser refuses those that are too deep to be walked here.
        const bool may_descend = depth <= 3 * (max_nesting + 2);
        while (const std::optional<Field> field = next_field(rest)) {
            const int64_t size = field->contents.value_or(Range{}).size();
            const auto* nesting = std::ranges::find_if(
                nestings, [&](const Nesting& each) { return each.outer == kind && each.field == field->number; });
            if (nesting != nestings.end() && size > largest_copied_message && may_descend) {
                protozero::pbf_writer inner(writer, field->number);
                copy_message(nesting->inner, field->contents.value(), inner, depth + 1);
            } else if (kind != Message::model || size <= largest_model_field || field->number == metadata_field) {
                copy(field->whole);
            }
        }
    }

    void copy_tensor(Range message, protozero::pbf_writer& writer) {
        constexpr std::uint32_t raw_data = 9;
        constexpr std::array<std::uint32_t, 2> reals{4, 10};
        constexpr std::array<std::uint32_t, 3> integers{5, 7, 11};
        std::optional<Range> raw;
        std::optional<Range> run_of_reals;  // packed, they are as they are in memory
        int typed_fields = 0;
        for (Range rest = message; const std::optional<Field> field = next_field(rest);) {
            const bool is_real = std::ranges::count(reals, field->number) > 0;
            if (field->number == raw_data && field->contents) {
                raw = field->contents;
            } else if (is_real || std::ranges::count(integers, field->number) > 0) {
                run_of_reals = ++typed_fields == 1 && is_real ? field->contents : std::nullopt;
            } else {
                copy(field->whole);
            }
        }
        if (!raw) raw = run_of_reals;
        writer.add_int64(stored_offset, raw.value_or(message).begin);
        writer.add_int64(stored_size, raw.value_or(message).size());
        writer.add_bool(is_stored_raw, raw.has_value());
    }

    const InputFile& file_;
    ReadAhead ahead_;
    std::string skeleton_;
};

}  // namespace

std::string read_skeleton(const InputFile& file) { return SkeletonReader(file).read(); }

}  // namespace muster::onnx::proto
