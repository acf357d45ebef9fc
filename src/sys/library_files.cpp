#include "sys/library_files.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "sys/system_files.hpp"

namespace muster {

std::optional<FileNumber> file_number(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    return FileNumber{status.st_dev, status.st_ino};
}

std::string resolved_path(const std::string& path) {
    const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
    return real ? real.get() : path;
}

std::string folder_part(std::string_view path) {
    const size_t slash = path.rfind('/');
    return std::string(slash == std::string_view::npos ? "." : path.substr(0, slash));
}

std::string_view name_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string> newest_entries(const std::string& folder, std::string_view prefix) {
    std::vector<std::string> paths = system_entries(folder, prefix);
    std::sort(paths.begin(), paths.end(),
              [](const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) > 0; });
    return paths;
}

std::vector<Mapping> parse_mappings(std::string_view list) {
    constexpr std::string_view deleted = " (deleted)";
    std::vector<Mapping> mappings;
    for (std::string_view line : split(list, '\n')) {
        // Addresses, permissions, offset, device and inode; the rest, spaces and all, is the path.
        unsigned major = 0, minor = 0;
        std::uint64_t inode = 0;
        const size_t slash = line.find('/');
        if (slash == std::string_view::npos) continue;
        const std::string fields(line.substr(0, slash));
        if (std::sscanf(fields.c_str(), "%*s %*s %*s %x:%x %" SCNu64, &major, &minor, &inode) != 3) continue;
        if (line.ends_with(deleted)) line.remove_suffix(deleted.size());

        const FileNumber file{makedev(major, minor), inode};
        const auto is_same = [&](const Mapping& other) { return other.file == file; };
        if (std::none_of(mappings.rbegin(), mappings.rend(), is_same)) {
            mappings.push_back({std::string(line.substr(slash)), file});
        }
    }
    return mappings;
}

std::vector<Mapping> process_mappings() { return parse_mappings(read_system_file("/proc/self/maps").value_or("")); }

}  // namespace muster
