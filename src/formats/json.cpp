#include "formats/json.hpp"

#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

/// Python writes these bare, although JSON has no such numbers, so they turn up in Hugging Face's configs.
std::string_view non_finite_number_at(std::string_view text) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (text.starts_with(word)) return word;
    }
    return {};
}

/// The text with those numbers in quotes. Copying or printing a value recurses, so this also bounds its depth.
std::string made_parsable(std::string_view text) {
    std::string result;
    std::size_t copied = 0;
    std::int64_t depth = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (c == '"') in_string = !in_string;
        if (in_string) {
            if (c == '\\') ++i;
        } else if (c == '[' || c == '{') {
            expect(++depth <= max_json_depth, "has JSON nested beyond the limit of {} levels", max_json_depth);
        } else if (c == ']' || c == '}') {
            --depth;
        } else if (const std::string_view word = non_finite_number_at(text.substr(i)); !word.empty()) {
            result += fmt::format("{}\"{}\"", text.substr(copied, i - copied), word);
            copied = i + word.size();
            i = copied - 1;
        }
    }
    return result.append(text.substr(copied));
}

}  // namespace

Json parse_json(std::string_view text) {
    try {
        return Json::parse(made_parsable(text));
    } catch (const Json::exception& error) {
        // The library's message begins with its own error code and may end with any amount of the file.
        std::string_view reason = error.what();
        reason = reason.substr(reason.find("] ") + 2);
        fail(ErrorCode::invalid_file, "has invalid JSON: {:.200}", reason.substr(0, reason.find("; last read")));
    }
}

}  // namespace muster::formats
