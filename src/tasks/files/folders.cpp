#include <algorithm>

#include "formats/file_kind.hpp"
#include "tasks/files/feeds.hpp"

namespace muster::tasks {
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

std::string list_files(const Paths& paths) {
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
            strays.empty() ? "" : ", only " + list_files(strays));
    if (!strays.empty()) {
        notes.push_back(
            fmt::format("skipped what is no JPEG or PNG image in '{}': {}", folder.string(), list_files(strays)));
    }
    return images;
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

}  // namespace muster::tasks
