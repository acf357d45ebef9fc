#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace muster {

/// Values that are dear to compute, kept between processes in a subfolder of MUSTER_CACHE_DIR, or else of the user's
/// cache folder. An entry appears whole or not at all, and one that is damaged or of another format counts as absent.
/// Nothing here fails: without a folder that can be written, nothing is kept.
class DiskCache {
public:
    /// The least recently used entries are removed to keep within `max_bytes`.
    DiskCache(std::string_view subfolder, std::uint64_t max_bytes);

    std::optional<std::string> find(std::string_view key) const;
    void store(std::string_view key, std::string_view value) const;

private:
    std::string path_of(std::string_view key) const;
    void shrink() const;

    std::string folder_;  // empty if there is none
    std::uint64_t max_bytes_;
};

}  // namespace muster
