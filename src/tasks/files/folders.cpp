#include <algorithm>
#include <set>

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

/// A file that only its name makes an image is one too, so that its damage is reported.
bool is_image(const fs::path& path) {
    const FileKind named = formats::kind_by_extension(path);
    return formats::is_readable_image(named) ||
           (named != FileKind::other_image && formats::is_readable_image(kind_by_contents(path)));
}

std::string list_files(const Paths& paths, const fs::path& folder) {
    constexpr std::size_t most = 5;
    std::string text;
    for (std::size_t i = 0; i < std::min(paths.size(), most); ++i) {
        std::error_code ignored;
        text += (i > 0 ? ", " : "") + fs::path(paths[i]).lexically_relative(folder).string() +
                (fs::is_directory(paths[i], ignored) ? "/" : "");
    }
    return paths.size() > most ? fmt::format("{} and {} more", text, paths.size() - most) : text;
}

/// What lies in a folder and below it. Links are followed, but into no folder twice.
class FolderSearch {
public:
    explicit FolderSearch(const fs::path& top) {
        folders_.push_back(top);
        // Links wait, so that a folder goes by its own name.
        while (!folders_.empty() || !links_.empty()) {
            const fs::path folder = folders_.empty() ? links_.extract(links_.begin()).value() : folders_.back();
            if (!folders_.empty()) folders_.pop_back();
            const std::error_code error = search(folder);
            if (error && folder == top) fail(ErrorCode::io, "cannot read '{}': {}", top.string(), error.message());
            if (error) notes.push_back(fmt::format("cannot read '{}': {}", folder.string(), error.message()));
        }
        std::ranges::sort(images);
        std::ranges::sort(strays);
    }

    Paths images;
    Paths strays;
    std::vector<std::string> notes;

private:
    std::error_code search(const fs::path& folder) {
        std::error_code error;
        if (!seen_.insert(fs::canonical(folder, error)).second || error) return error;
        for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
             entry.increment(error)) {
            add(*entry);
        }
        return error;
    }

    void add(const fs::directory_entry& entry) {
        std::error_code ignored;
        const fs::path& path = entry.path();
        // Hidden files include the "._photo.jpg" that macOS leaves beside each file, and file managers' thumbnails.
        if (path.filename().string().starts_with('.') || entry.is_other(ignored)) return strays.push_back(path);
        if (!entry.is_directory(ignored)) return (is_image(path) ? images : strays).push_back(path);
        if (!entry.is_symlink(ignored)) return folders_.push_back(path);
        links_.insert(path);
    }

    std::vector<fs::path> folders_;
    std::set<fs::path> links_;
    std::set<fs::path> seen_;
};

Paths images_in(const fs::path& folder, std::vector<std::string>& notes) {
    FolderSearch found(folder);
    const std::string strays = list_files(found.strays, folder);
    require(!found.images.empty(), "the folder '{}' has no {} images{}", folder.string(), formats::image_formats,
            strays.empty() ? "" : ", only " + strays);
    notes.insert(notes.end(), found.notes.begin(), found.notes.end());
    if (!strays.empty()) notes.push_back(fmt::format("skipped what is no image in '{}': {}", folder.string(), strays));
    return std::move(found.images);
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
