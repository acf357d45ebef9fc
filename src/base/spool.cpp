#include "base/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

namespace muster {
namespace {

constexpr std::size_t most_in_memory = 1 << 20;

void check(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
}

int open_nameless(const std::filesystem::path& folder) {
    int descriptor = ::open((folder / ".").c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0) return descriptor;

    std::string name = folder / ".muster-XXXXXX";  // NFS and others have no such files
    descriptor = ::mkostemp(name.data(), O_CLOEXEC);
    check(descriptor >= 0);
    ::unlink(name.c_str());
    return descriptor;
}

}  // namespace

Spool::Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

Spool::~Spool() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

void Spool::append(std::span<const std::byte> bytes) {
    if (tail_.size() + bytes.size() <= most_in_memory) {
        tail_.insert(tail_.end(), bytes.begin(), bytes.end());
        return;
    }
    if (descriptor_ < 0) descriptor_ = open_nameless(folder_);
    write(tail_);
    tail_.clear();
    write(bytes);
}

void Spool::write(std::span<const std::byte> bytes) {
    for (const std::uint64_t end = written_ + bytes.size(); written_ < end;) {
        const std::span rest = bytes.last(end - written_);
        const ssize_t count = ::write(descriptor_, rest.data(), rest.size());
        check(count >= 0 || errno == EINTR);
        written_ += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
    }
}

void Spool::read(std::uint64_t offset, std::span<std::byte> target) const {
    while (!target.empty() && offset < written_) {
        const ssize_t count = ::pread(descriptor_, target.data(), target.size(), static_cast<off_t>(offset));
        if (count == 0) errno = EIO;
        check(count > 0 || errno == EINTR);
        const auto taken = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
        offset += taken;
        target = target.subspan(taken);
    }
    if (!target.empty()) std::copy_n(tail_.data() + (offset - written_), target.size(), target.data());
}

}  // namespace muster
