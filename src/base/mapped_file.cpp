#include "base/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace muster {
namespace {

/// A model may have a file for each of thousands of weights, and most processes may hold only 1,024 open.
constexpr int highest_kept_descriptor = 255;

std::int64_t modified_ns(const struct stat& status) {
    return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

/// Reads to the end; returns 0, or the errno that stopped it.
int read_all(int descriptor, std::vector<std::byte>& contents) {
    constexpr std::size_t chunk = 1 << 16;
    for (;;) {
        const std::size_t used = contents.size();
        contents.resize(used + chunk);
        const ssize_t count = ::read(descriptor, contents.data() + used, chunk);
        const int reason = count < 0 ? errno : 0;
        contents.resize(used + static_cast<std::size_t>(count < 0 ? 0 : count));
        if (count <= 0 && reason != EINTR) return reason;
    }
}

[[noreturn]] void fail_to_read(const std::filesystem::path& path, int reason) {
    fail(ErrorCode::io, "cannot read '{}': {}", path.string(), std::generic_category().message(reason));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : path_(path) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) fail_to_read(path, errno);

    struct stat status{};
    if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        const auto size = static_cast<std::size_t>(status.st_size);
        void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (start != MAP_FAILED) {
            is_mapped_ = true;
            inode_ = status.st_ino;
            modified_ns_ = modified_ns(status);
            bytes_ = {static_cast<const std::byte*>(start), size};
            if (descriptor <= highest_kept_descriptor) {
                descriptor_ = descriptor;
            } else {
                ::close(descriptor);
                std::error_code ignored;
                path_ = std::filesystem::absolute(path, ignored);
            }
            return;
        }
    }
    const int reason = read_all(descriptor, contents_);
    ::close(descriptor);
    if (reason != 0) fail_to_read(path, reason);
    bytes_ = contents_;
}

MappedFile::MappedFile(std::vector<std::byte> contents) : contents_(std::move(contents)), bytes_(contents_) {}

MappedFile::~MappedFile() {
    if (is_mapped_) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
    if (descriptor_ >= 0) ::close(descriptor_);
}

void MappedFile::check_unchanged() const {
    if (!is_mapped_) return;
    struct stat status{};
    if (descriptor_ >= 0) {
        if (::fstat(descriptor_, &status) != 0) fail_to_read(path_, errno);
    } else if (::stat(path_.c_str(), &status) != 0 || status.st_ino != inode_) {
        return;  // deleted or replaced, which leaves the mapping as it was
    }
    if (static_cast<std::size_t>(status.st_size) != bytes_.size() || modified_ns(status) != modified_ns_) {
        fail(ErrorCode::invalid_file, "'{}' was rewritten after it was opened; load it again", path_.string());
    }
}

void MappedFile::evict(std::span<const std::byte> part) const {
    if (!is_mapped_ || part.empty()) return;
    // Touching a byte maps its neighbours too, as far as a huge page reaches, so those go with it.
    constexpr std::size_t reach = 2 << 20;
    const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
    const std::size_t begin = (std::max(offset / reach, std::size_t{1}) - 1) * reach;
    const std::size_t end = std::min(offset + part.size() + reach, bytes_.size());
    ::madvise(const_cast<std::byte*>(bytes_.data() + begin), end - begin, MADV_DONTNEED);
}

}  // namespace muster
