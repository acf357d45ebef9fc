#include "formats/labels.hpp"

#include "base/text.hpp"
#include "formats/file_kind.hpp"
#include "formats/json.hpp"
#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

using Labels = std::vector<std::string>;

std::string name_from(const Json& value) {
    // Keras pairs a WordNet id with the name: ["n01440764", "tench"].
    const Json& name = value.is_array() && !value.empty() ? value.back() : value;
    if (name.is_string()) return name.get<std::string>();
    expect(name.is_number() || name.is_boolean(), "has a JSON {} where a class name should be", name.type_name());
    return name.dump();
}

Labels from_map(const Json& map, bool is_root) {
    Labels labels;
    for (const auto& [key, value] : map.items()) {
        // {"cat": 0}, as torchvision's class_to_idx. In an id2label a number is a name, such as a rating.
        const bool is_inverse = is_root && value.is_number_unsigned();
        const std::int64_t index = is_inverse ? value.get<std::int64_t>() : parse_natural(key).value_or(-1);
        expect(index >= 0, "has {} key '{:.40}' is no class index",
               is_root ? "no id2label, and its" : "an id2label whose", key);
        expect(index <= max_label_index, "has the class index {}; the limit is {}", index, max_label_index);
        if (index >= std::ssize(labels)) labels.resize(static_cast<std::size_t>(index) + 1);
        std::string& label = labels[static_cast<std::size_t>(index)];
        expect(label.empty(), "names class {} twice", index);
        label = is_inverse ? key : name_from(value);
    }
    return labels;
}

Labels from_json(const Json& root) {
    const Json& names = root.contains("id2label") ? root["id2label"] : root;
    if (names.is_object()) return from_map(names, &names == &root);
    expect(names.is_array(), "has JSON that is neither a list nor a map of names");
    Labels labels;
    for (const Json& name : names) labels.push_back(name_from(name));
    return labels;
}

Labels from_lines(std::string_view text) {
    Labels labels;
    for (const std::string_view line : split_lines(text)) labels.emplace_back(trimmed(line));
    while (!labels.empty() && labels.back().empty()) labels.pop_back();
    return labels;
}

/// A first line such as "[PAD]" is a name, but damaged JSON must not pass for names.
bool is_meant_as_json(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos || (text[first] != '[' && text[first] != '{')) return false;
    const std::size_t second = text.find_first_not_of(" \t\r\n", first + 1);
    return second == std::string_view::npos || text.substr(second).find_first_of("\"'[{") == 0 || Json::accept(text);
}

Labels parse(Bytes bytes, bool named_as_json) {
    const std::string text = decode_text(bytes);
    // What a failed download leaves would pass for lines of names.
    const std::string start = lower_case(trimmed(text).substr(0, 16));
    if (is_lfs_pointer(text) || start.starts_with("<!doctype html") || start.starts_with("<html")) {
        fail_as_other_than("a file of labels", identify_file(text));
    }
    Labels labels = named_as_json || is_meant_as_json(text) ? from_json(parse_json(text)) : from_lines(text);
    expect(!labels.empty(), "holds no labels");
    return labels;
}

}  // namespace

Labels parse_labels(Bytes bytes) { return parse(bytes, false); }

Labels read_labels(const std::filesystem::path& path) {
    return parse_file(path,
                      [&](Bytes bytes) { return parse(bytes, lower_case(path.extension().string()) == ".json"); });
}

}  // namespace muster::formats
