#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace muster {

/// A file's pages, read-only, which all processes that map it share. As with a shared library, the file may be deleted
/// or replaced meanwhile, but not written to.
class MappedFile {
public:
    /// Throws ErrorCode::io, naming the file and the system's reason.
    explicit MappedFile(const std::filesystem::path& path);

    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(start_), size_}; }

private:
    void* start_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace muster
