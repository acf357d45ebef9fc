#include "cli/file_lists.hpp"

#include <algorithm>
#include <iostream>
#include <iterator>

#include "base/text.hpp"
#include "formats/file_kind.hpp"
#include "formats/parsing.hpp"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;
using formats::FileKind;

FileKind kind_by_contents(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return FileKind::other;  // a pipe can be read only once
    try {
        return formats::identify_file(InputFile(path)).kind;
    } catch (const Error&) {
        return FileKind::other;
    }
}

bool is_image_in_folder(const fs::directory_entry& entry) {
    std::error_code ignored;
    const fs::path& path = entry.path();
    // Hidden files include the "._photo.jpg" that macOS leaves beside each file.
    if (path.filename().string().starts_with('.') || entry.is_directory(ignored) || entry.is_other(ignored))
        return false;
    return formats::is_readable_image(path.has_extension() ? formats::kind_by_extension(path) : kind_by_contents(path));
}

std::string list_names(const Paths& paths) {
    constexpr std::size_t most = 5;
    std::string text;
    for (std::size_t i = 0; i < std::min(paths.size(), most); ++i) {
        std::error_code ignored;
        text += (i > 0 ? ", " : "") + fs::path(paths[i]).filename().string() +
                (fs::is_directory(paths[i], ignored) ? "/" : "");
    }
    return paths.size() > most ? fmt::format("{} and {} more", text, paths.size() - most) : text;
}

Paths images_in(const fs::path& folder, std::vector<std::string>& notes) {
    Paths images;
    Paths strays;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        (is_image_in_folder(*entry) ? images : strays).push_back(entry->path().string());
    }
    if (error) fail(ErrorCode::io, "cannot read '{}': {}", folder.string(), error.message());
    std::ranges::sort(images);
    std::ranges::sort(strays);

    require(!images.empty(), "the folder '{}' has no JPEG or PNG images{}", folder.string(),
            strays.empty() ? "" : ", only " + list_names(strays));
    if (!strays.empty()) {
        notes.push_back(
            fmt::format("skipped what is no JPEG or PNG image in '{}': {}", folder.string(), list_names(strays)));
    }
    return images;
}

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

Paths images_at(const fs::path& path, std::vector<std::string>& notes) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) fail(ErrorCode::io, "cannot read '{}': {}", path.string(), error.message());
    if (fs::is_directory(status)) return images_in(path, notes);

    FileKind kind = kind_by_contents(path);
    if (kind == FileKind::other) kind = formats::kind_by_extension(path);
    return formats::is_readable_image(kind) || kind == FileKind::other_image ? Paths{path.string()} : Paths{};
}

Paths read_file_list(const fs::path& list) {
    const std::string text = read_text(list);
    Paths paths;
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
