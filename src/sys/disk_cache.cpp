#include "sys/disk_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "sys/output_file.hpp"
#include "sys/system_files.hpp"

namespace muster {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".entry";

/// FNV-1a. A collision costs only a miss, because each entry holds its whole key.
std::uint64_t digest(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325U;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
    return hash;
}

/// An entry is this line, the key and the value. The number after the name is the format's version.
std::string first_line(std::string_view key, std::string_view value) {
    return fmt::format("muster-cache 1 {} {} {:016x}\n", key.size(), value.size(), digest(value));
}

std::string root_folder() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::string(value != nullptr ? value : "");
    };
    if (std::string chosen = variable("MUSTER_CACHE_DIR"); !chosen.empty()) return chosen;
    // The XDG specification says to ignore a relative path.
    if (const std::string cache = variable("XDG_CACHE_HOME"); cache.starts_with('/')) return cache + "/muster";
    std::error_code ignored;
    const std::string home = variable("HOME");
    return home.starts_with('/') && fs::is_directory(home, ignored) ? home + "/.cache/muster" : "";
}

}  // namespace

DiskCache::DiskCache(std::string_view subfolder, std::uint64_t max_bytes)
    : folder_(root_folder()), max_bytes_(max_bytes) {
    if (!folder_.empty()) folder_ += fmt::format("/{}", subfolder);
}

std::string DiskCache::path_of(std::string_view key) const {
    return fmt::format("{}/{:016x}{}", folder_, digest(key), extension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
    const std::optional<std::string> entry = folder_.empty() ? std::nullopt : read_system_file(path_of(key));
    const size_t line_end = entry ? entry->find('\n') : std::string::npos;
    if (line_end == std::string::npos || entry->compare(line_end + 1, key.size(), key) != 0) return std::nullopt;
    std::string value = entry->substr(line_end + 1 + key.size());
    if (!entry->starts_with(first_line(key, value))) return std::nullopt;

    std::error_code ignored;
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
    return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
    if (folder_.empty()) return;
    try {
        fs::create_directories(folder_);
        OutputFile file(path_of(key));
        file.write(first_line(key, value));
        file.write(key);
        file.write(value);
        file.commit();
        shrink();
    } catch (const std::exception& error) {
        log(LogLevel::info, fmt::format("not kept in the cache: {}", error.what()));
    }
}

void DiskCache::shrink() const {
    struct Entry {
        fs::file_time_type used;
        std::uint64_t bytes;
        std::string path;
    };
    std::vector<Entry> entries;
    std::uint64_t total = 0;
    for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
        std::error_code gone;  // another process may be shrinking it too
        Entry entry{file.last_write_time(gone), file.file_size(gone), file.path()};
        if (gone || !entry.path.ends_with(extension)) continue;
        total += entry.bytes;
        entries.push_back(std::move(entry));
    }
    std::ranges::sort(entries, {}, &Entry::used);
    for (const Entry& entry : entries) {
        if (total <= max_bytes_) break;
        std::error_code ignored;
        fs::remove(entry.path, ignored);
        total -= entry.bytes;
    }
}

}  // namespace muster
