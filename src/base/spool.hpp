#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace muster {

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
