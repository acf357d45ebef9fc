#include "cli/input_names.hpp"
#include <algorithm>
#include <iostream>
#include <iterator>
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/parsing.hpp"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_listed(std::string_view line, const fs::path& list_folder) {
    for (const std::string& spelling : formats::path_spellings(line)) {
        for (const fs::path& path : {fs::path(spelling), list_folder / spelling}) {
            std::error_code ignored;
            if (fs::exists(path, ignored)) return path;
        }
    }
    return std::nullopt;
}

std::string read_text(const fs::path& list) {
    if (list != "-") return formats::parse_file(list, formats::decode_text);
    const std::string piped(std::istreambuf_iterator<char>(std::cin), {});
    return formats::about("stdin", [&] { return formats::decode_text(std::as_bytes(std::span(piped))); });
}

}  // namespace

Assignment parse_assignment(const std::vector<ValueInfo>& inputs, std::string_view option, std::string_view text) {
    const std::size_t first = text.find('=');
    for (std::size_t at = first; at != std::string_view::npos; at = text.find('=', at + 1)) {
        if (const ValueInfo* input = find_input(inputs, text.substr(0, at))) {
            return {*input, std::string(text.substr(at + 1))};
        }
    }
    require(first == std::string_view::npos, "{} {}: there is no input '{}'; the model takes {}", option, text,
            text.substr(0, first), list_inputs(inputs));
    require(inputs.size() == 1, "{0} {1} must name its input, as in {0} NAME={1}; the model takes {2}", option, text,
            list_inputs(inputs));
    return {inputs.front(), std::string(text)};
}

std::vector<std::string> read_file_list(const fs::path& list) {
    const std::string text = read_text(list);
    std::vector<std::string> paths;
    int number = 0;
    for (const std::string_view line : formats::split_lines(text)) {
        ++number;
        if (trimmed(line).empty()) continue;
        if (const std::optional<fs::path> path = find_listed(line, list.parent_path())) {
            paths.push_back(path->string());
        } else if (!line.starts_with('#')) {
            fail(ErrorCode::io, "line {} of '{}' names '{:.500}', which does not exist", number, list.string(), line);
        }
    }
    require(!paths.empty(), "'{}' lists no files", list.string());
    return paths;
}

}  // namespace muster::cli
