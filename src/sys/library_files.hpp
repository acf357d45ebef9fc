#pragma once

// What a search for shared libraries asks of the system. Nothing here fails: what cannot be read is absent.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

/// Equal for all links to one file or folder.
struct FileNumber {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;

    friend auto operator<=>(const FileNumber&, const FileNumber&) = default;
};

std::optional<FileNumber> file_number(const std::string& path);

/// With links and dots resolved; the path itself if it does not exist.
std::string resolved_path(const std::string& path);

/// What comes before and after the last slash.
std::string folder_part(std::string_view path);
std::string_view name_part(std::string_view path);

/// The entries of a folder that begin with `prefix`. Those with higher numbers in their names come first.
std::vector<std::string> newest_entries(const std::string& folder, std::string_view prefix);

struct Mapping {
    std::string path;
    FileNumber file;
};

/// The files that a list in the format of /proc/self/maps names, each once.
std::vector<Mapping> parse_mappings(std::string_view list);

std::vector<Mapping> process_mappings();

}  // namespace muster
