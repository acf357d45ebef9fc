#include "sys/input_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "sys/host_memory.hpp"

namespace muster {
namespace {

using Status = struct stat;

[[noreturn]] void fail_to_read(const std::filesystem::path& path, int reason) {
    fail(ErrorCode::io, "cannot read '{}': {}", path.string(), std::generic_category().message(reason));
}

class ReadDescriptor {
public:
    ReadDescriptor(const std::filesystem::path& path, int flags)
        : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {
        if (number_ < 0) fail_to_read(path, errno);
        ++open_count;
    }
    ReadDescriptor(ReadDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~ReadDescriptor() {
        if (number_ < 0) return;
        ::close(number_);
        --open_count;
    }

    int number() const { return number_; }

    /// A model may have a file for each of thousands of weights, and many processes may hold only 1,024 open.
    static bool are_too_many() {
        rlimit limit{};
        return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && open_count > limit.rlim_cur / 4;
    }

private:
    static inline std::atomic<std::size_t> open_count = 0;
    int number_;
};

Status status_of(const ReadDescriptor& descriptor, const std::filesystem::path& path) {
    Status status{};
    if (::fstat(descriptor.number(), &status) != 0) fail_to_read(path, errno);
    return status;
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
    // Unsigned, because a file's time may be any number.
    return std::chrono::nanoseconds(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

/// A write sets the file's times before it changes a byte, so times that are the same after a read vouch for that read.
/// Two kinds of write would escape, and are waited out: one in the same tick of the clock as the last, and one that has
/// begun already.
void wait_out_unseen_writes(const ReadDescriptor& descriptor, const Status& status) {
    constexpr int longest_tick_ms = 10;
    for (int waited = 0; waited <= longest_tick_ms; ++waited) {
        timespec now{};
        ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (since_epoch(now) > since_epoch(status.st_ctim) || status.st_ctim.tv_sec > now.tv_sec + 1) break;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    ::lseek(descriptor.number(), 0, SEEK_DATA);  // unlike a read, this takes the lock that a write holds
}

/// Whether every write sets the time of the last change, to a fraction of a second, and nothing else can choose it.
/// Images such as SquashFS have any times they like, network and FUSE mounts report old ones, and tmpfs misses writes
/// through a mapping.
bool keeps_true_times(const ReadDescriptor& descriptor, const Status& status) {
    constexpr std::array<std::uint32_t, 5> trusted{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                   F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    struct statfs system{};
    return status.st_ctim.tv_nsec != 0 && ::fstatfs(descriptor.number(), &system) == 0 &&
           std::ranges::count(trusted, static_cast<std::uint32_t>(system.f_type)) > 0;
}

std::vector<std::byte> read_to_end(const ReadDescriptor& descriptor, const std::filesystem::path& path) {
    constexpr std::size_t chunk = 1 << 16;
    for (std::vector<std::byte> contents;;) {
        const std::size_t used = contents.size();
        contents.resize(used + chunk);
        const ssize_t count = ::read(descriptor.number(), contents.data() + used, chunk);
        if (count < 0 && errno != EINTR) fail_to_read(path, errno);
        contents.resize(used + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
        if (count == 0) return contents;
    }
}

void check_within(std::uint64_t size, std::uint64_t offset, std::uint64_t count) {
    if (offset <= size && count <= size - offset) return;
    fail(ErrorCode::invalid_file, "is truncated: it has {} bytes, but {} are needed from {} on", size, count, offset);
}

}  // namespace

class InputFile::OnDisk {
public:
    OnDisk(const std::filesystem::path& path, ReadDescriptor descriptor, const Status& status)
        : name_(path), opened_(status) {
        std::error_code ignored;
        absolute_ = std::filesystem::absolute(path, ignored);
        wait_out_unseen_writes(descriptor, status);
        if (!ReadDescriptor::are_too_many()) kept_.emplace(std::move(descriptor));
    }

    void read(std::uint64_t offset, std::span<std::byte> target) const {
        std::optional<ReadDescriptor> reopened;
        const ReadDescriptor& descriptor = kept_ ? *kept_ : reopened.emplace(absolute_, O_NONBLOCK);
        while (!target.empty()) {
            const ssize_t count =
                ::pread(descriptor.number(), target.data(), target.size(), static_cast<off_t>(offset));
            if (count == 0) break;
            if (count < 0 && errno != EINTR) fail_to_read(name_, errno);
            if (count < 0) continue;
            offset += static_cast<std::uint64_t>(count);
            target = target.subspan(static_cast<std::size_t>(count));
        }
        if (target.empty() && is_unchanged(status_of(descriptor, name_))) return;
        fail(ErrorCode::invalid_file, "'{}' was rewritten after it was opened; load it again", name_.string());
    }

    std::optional<std::string> stamp() const {
        if (!kept_ || !keeps_true_times(*kept_, opened_)) return std::nullopt;
        return fmt::format("{} {} {} {} {}", opened_.st_dev, opened_.st_ino, opened_.st_size,
                           since_epoch(opened_.st_mtim).count(), since_epoch(opened_.st_ctim).count());
    }

    void settle() const {
        if (kept_) ::fdatasync(kept_->number());
    }

private:
    bool is_same_file(const Status& other) const {
        return other.st_dev == opened_.st_dev && other.st_ino == opened_.st_ino;
    }

    bool is_unchanged(const Status& now) const {
        if (!is_same_file(now) || now.st_size != opened_.st_size) return false;
        if (since_epoch(now.st_mtim) != since_epoch(opened_.st_mtim)) return false;
        if (since_epoch(now.st_ctim) == since_epoch(opened_.st_ctim)) return true;
        // A writer can put the old time of modification back, as `cp -p` may, but not the time of the last change.
        // That is also set by deleting, moving, linking and changing permissions, which do no harm.
        Status named{};
        return now.st_nlink != opened_.st_nlink || now.st_mode != opened_.st_mode || now.st_uid != opened_.st_uid ||
               now.st_gid != opened_.st_gid || ::stat(absolute_.c_str(), &named) != 0 || !is_same_file(named);
    }

    std::filesystem::path name_;
    std::filesystem::path absolute_;
    Status opened_;
    std::optional<ReadDescriptor> kept_;  // without one, each read opens the file again
};

InputFile::InputFile(const std::filesystem::path& path) {
    ReadDescriptor descriptor(path, 0);
    const Status status = status_of(descriptor, path);
    if (S_ISREG(status.st_mode) && status.st_size > 0) {
        on_disk_ = std::make_unique<const OnDisk>(path, std::move(descriptor), status);
        size_ = static_cast<std::uint64_t>(status.st_size);
    } else {
        contents_ = read_to_end(descriptor, path);
        size_ = contents_.size();
    }
}

InputFile::InputFile(std::vector<std::byte> contents) : contents_(std::move(contents)), size_(contents_.size()) {}

InputFile::~InputFile() = default;

void InputFile::read(std::uint64_t offset, std::span<std::byte> target) const {
    check_within(size_, offset, target.size());
    if (on_disk_) return on_disk_->read(offset, target);
    std::copy_n(contents_.data() + offset, target.size(), target.data());
}

std::vector<std::byte> InputFile::read(std::uint64_t offset, std::uint64_t count) const {
    constexpr std::uint64_t worth_a_look = 64 << 20;
    check_within(size_, offset, count);
    if (count >= worth_a_look && !HostMemory().admits(count)) {
        fail(ErrorCode::out_of_memory, "is too large for the free memory: {} bytes must be read at once", count);
    }
    std::vector<std::byte> bytes(count);
    read(offset, bytes);
    return bytes;
}

void InputFile::check_unchanged() const { read(0, std::span<std::byte>()); }

std::optional<std::string> InputFile::stamp() const { return on_disk_ ? on_disk_->stamp() : std::nullopt; }

void InputFile::settle() const {
    if (on_disk_) on_disk_->settle();
}

std::span<const std::byte> ReadAhead::view(std::uint64_t offset, std::size_t count) {
    if (offset < start_ || offset + count > start_ + buffer_.size()) {
        const std::uint64_t left = file_->size() - std::min(offset, file_->size());
        buffer_ = file_->read(offset, std::max<std::uint64_t>(count, std::min<std::uint64_t>(capacity, left)));
        start_ = offset;
    }
    return std::span(buffer_).subspan(offset - start_, count);
}

}  // namespace muster
