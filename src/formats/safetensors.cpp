#include "formats/array_formats.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/integers.hpp"
#include "formats/json.hpp"
#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

constexpr std::uint64_t max_json_bytes = 100'000'000;  // the format's own limit
constexpr std::string_view metadata_key = "__metadata__";

/// The format's name for each DType, in the enum's order.
constexpr std::array<std::string_view, 13> type_names = {"F32", "F64", "F16", "BF16", "I8",  "I16", "I32",
                                                         "I64", "U8",  "U16", "U32",  "U64", "BOOL"};

const Json& field(const Json& entry, const char* key) {
    expect(entry.contains(key), "has no {}", key);
    return entry[key];
}

Ints naturals(const Json& entry, const char* key) {
    const Json& list = field(entry, key);
    const auto is_natural = [](const Json& value) { return value.is_number_unsigned() && value.get<int64_t>() >= 0; };
    expect(list.is_array() && std::all_of(list.begin(), list.end(), is_natural), "has an invalid {}", key);
    return list.get<Ints>();
}

DType parse_type(const Json& name) {
    expect(name.is_string(), "has an invalid dtype");
    const auto& text = name.get_ref<const std::string&>();
    const auto* found = std::ranges::find(type_names, text);
    if (found == type_names.end()) fail(ErrorCode::unsupported, "has the type {:.20}, which cannot be read", text);
    return static_cast<DType>(found - type_names.begin());
}

/// The data of all tensors runs from `start` to the end of the file.
StoredArray locate(const Json& entry, const std::shared_ptr<const InputFile>& file, std::uint64_t start) {
    const DType dtype = parse_type(field(entry, "dtype"));
    const Shape shape = declared_shape(naturals(entry, "shape"));
    const Ints offsets = naturals(entry, "data_offsets");
    expect(offsets.size() == 2 && offsets[0] <= offsets[1], "has an invalid data_offsets");

    const auto begin = static_cast<size_t>(offsets[0]);
    const auto end = static_cast<size_t>(offsets[1]);
    const size_t nbytes = static_cast<size_t>(shape.numel()) * size_of(dtype);
    expect(end - begin == nbytes, "has {} bytes, but {}{} takes {}", end - begin, dtype, shape, nbytes);
    expect(end <= file->size() - start, "is truncated: it ends at byte {} of {}", end, file->size() - start);
    return {dtype, shape, reader_of(file, start + begin)};
}

}  // namespace

ArrayFile open_safetensors(const std::shared_ptr<const InputFile>& file) {
    std::uint64_t length = 0;
    expect(file->size() >= sizeof length, "is truncated");
    file->read(0, std::as_writable_bytes(std::span(&length, 1)));
    const std::uint64_t left = file->size() - sizeof length;
    expect(length <= max_json_bytes, "has a header of {} bytes; the limit is {}", length, max_json_bytes);
    expect(length <= left, "is truncated: the header takes {} bytes, but {} are left", length, left);
    const Json header = parse_json(as_text(file->read(sizeof length, length)));
    expect(header.is_object(), "has a header that is no JSON object");

    ArrayFile contents;
    size_t total = 0;
    for (const auto& item : header.items()) {
        if (item.key() == metadata_key) continue;
        contents.add(item.key(), [&] {
            StoredArray array = about(fmt::format("tensor '{}'", item.key()),
                                      [&] { return locate(item.value(), file, sizeof length + length); });
            total += array.nbytes();
            expect(total <= left - length, "has tensors that overlap");
            return array;
        });
    }
    return contents;
}

void write_safetensors(OutputFile& file, const StoredArrays& arrays) {
    Json header = Json::object();
    std::vector<const StoredArray*> contents;
    size_t offset = 0;
    for (const size_t width : {8U, 4U, 2U, 1U}) {  // wide types first, so that every tensor is aligned without gaps
        for (const auto& [name, array] : arrays) {
            if (size_of(array.dtype) != width) continue;
            require(name != metadata_key, "safetensors files reserve the name {}", name);
            header[name] = {{"dtype", type_names.at(static_cast<size_t>(array.dtype))},
                            {"shape", Ints(array.shape.begin(), array.shape.end())},
                            {"data_offsets", {offset, offset + array.nbytes()}}};
            offset += array.nbytes();
            contents.push_back(&array);
        }
    }

    std::string text;
    try {
        text = header.dump();
    } catch (const Json::type_error&) {
        fail(ErrorCode::invalid_argument, "names in a safetensors file must be valid UTF-8");
    }
    const auto length = static_cast<std::uint64_t>(round_up(std::ssize(text), 8));
    text.resize(length, ' ');
    file.write(std::as_bytes(std::span(&length, 1)));
    file.write(text);
    for (const StoredArray* array : contents) array->write_to(file);
}

}  // namespace muster::formats
