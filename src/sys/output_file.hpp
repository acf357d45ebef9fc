#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>
#include "base/function_ref.hpp"

namespace muster {

/// A file that appears whole or not at all. It is written without a name beside its destination, and commit() moves
/// it there. Every failure throws ErrorCode::io and leaves an existing file as it was.
///
/// Where the file system has no nameless files it is a hidden .part file. If its process is killed, the next one that
/// writes to the folder removes that.
class OutputFile {
public:
    /// A symbolic link is written through. Anything that exists but is no regular file is refused.
    explicit OutputFile(const std::filesystem::path& path);

    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

    /// Sets where the next write begins.
    void seek(std::uint64_t offset);

    /// The folder that the file will be in, with links followed.
    std::filesystem::path folder() const;

    /// Throws the error of a failed write, for libraries that write the contents.
    [[noreturn]] void fail_because(std::string_view reason) const;

    /// Puts the contents on the disk, so that a full one shows before commit().
    void flush();

    /// Flushes and takes the destination's place, and its permissions if it existed.
    void commit();

    /// In place of commit(), for contents that carry a checksum: it does not wait for the disk, and leaves a file that
    /// is there already.
    void offer();

private:
    void check(bool succeeded) const;
    bool open_nameless();
    void give_a_name();
    void name_staging(FunctionRef<bool(const char* name)> create);

    std::filesystem::path path_;         // as given, for messages
    std::filesystem::path destination_;  // with links followed
    std::filesystem::path staging_;      // empty while the file has no name, and once committed
    int descriptor_ = -1;
};

/// Bytes that are collected now and read back later. Beyond a megabyte they go to a file without a name, of which
/// nothing is left however the process ends. Failures throw std::system_error.
class Spool {
public:
    /// The file takes its room from the file system of `folder`.
    explicit Spool(std::filesystem::path folder);
    Spool(const Spool&) = delete;
    Spool& operator=(const Spool&) = delete;
    ~Spool();

    void append(std::span<const std::byte> bytes);

    /// Fills `target` with bytes that were appended.
    void read(std::uint64_t offset, std::span<std::byte> target) const;

private:
    void write(std::span<const std::byte> bytes);

    std::filesystem::path folder_;
    int descriptor_ = -1;
    std::uint64_t written_ = 0;
    std::vector<std::byte> tail_;  // what follows the written bytes
};

}  // namespace muster
