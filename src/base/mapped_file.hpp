#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace muster {

/// The bytes of a file, mapped read-only. What cannot be mapped, such as a pipe, is read into memory instead.
class MappedFile {
public:
    /// Throws ErrorCode::io, naming the file and the system's reason.
    explicit MappedFile(const std::filesystem::path& path);

    /// Stands in for a file whose contents are already in memory.
    explicit MappedFile(std::vector<std::byte> contents);

    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::span<const std::byte> bytes() const { return bytes_; }

    /// Throws if the file was written to since it was opened: the mapping would show other bytes, or fault.
    void check_unchanged() const;

    /// Takes a part of bytes(), and some around it, out of this process's resident memory. It can still be read.
    void evict(std::span<const std::byte> part) const;

private:
    std::filesystem::path path_;
    bool is_mapped_ = false;
    int descriptor_ = -1;  // without one, a mapped file is known by its path and inode
    std::uint64_t inode_ = 0;
    std::int64_t modified_ns_ = 0;
    std::vector<std::byte> contents_;
    std::span<const std::byte> bytes_;
};

}  // namespace muster
