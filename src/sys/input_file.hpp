#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace muster {

/// A file as it was when it was opened: a read gives those bytes or throws, whatever is done to the file meanwhile.
/// That is why it is not mapped, for a mapping would show new bytes, or fault. Safe to call from any thread.
class InputFile {
public:
    /// What can be read only once, such as a pipe, is read into memory now. Throws ErrorCode::io, naming the file and
    /// the system's reason.
    explicit InputFile(const std::filesystem::path& path);

    /// Stands in for a file whose contents are already in memory.
    explicit InputFile(std::vector<std::byte> contents);

    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;
    ~InputFile();

    std::uint64_t size() const { return size_; }

    /// Fills the whole of `target`. Throws as check_unchanged does.
    void read(std::uint64_t offset, std::span<std::byte> target) const;
    std::vector<std::byte> read(std::uint64_t offset, std::uint64_t count) const;
    std::vector<std::byte> read_all() const { return read(0, size_); }

    /// Throws ErrorCode::invalid_file, naming the file, if it was written to since it was opened. Deleting it, or
    /// renaming another over it, leaves it as it was.
    void check_unchanged() const;

    /// Something that is the same for another InputFile, in any process, only if it has the contents that this one has
    /// after settle(). Nothing unless the file system can be trusted with that.
    std::optional<std::string> stamp() const;

    /// A write through a mapping sets the file's times only if the page was clean, so this makes all pages clean.
    void settle() const;

private:
    class OnDisk;

    std::unique_ptr<const OnDisk> on_disk_;
    std::vector<std::byte> contents_;  // otherwise
    std::uint64_t size_ = 0;
};

/// Serves many small reads that lie close together with one system call. The file must outlive it.
class ReadAhead {
public:
    static constexpr std::size_t capacity = 16 << 10;

    explicit ReadAhead(const InputFile& file) : file_(&file) {}

    /// Valid until the next call.
    std::span<const std::byte> view(std::uint64_t offset, std::size_t count);

private:
    const InputFile* file_;
    std::uint64_t start_ = 0;
    std::vector<std::byte> buffer_;
};

}  // namespace muster
