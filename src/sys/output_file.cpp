#include "sys/output_file.hpp"
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <limits>
#include <string>
#include <system_error>
#include <utility>
#include "base/error.hpp"
#include "sys/system_files.hpp"

namespace muster {
namespace {

/// Unlike std::filesystem::canonical, this also follows a link to a file that does not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
    constexpr int max_links = 40;  // as in Linux, whose stat then reports the loop
    for (int links = 0; links < max_links; ++links) {
        std::error_code not_a_link;
        const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
        if (not_a_link) break;
        path = path.parent_path() / target;
    }
    return path;
}

// A staging file is named .muster-PID-SERIAL.part, and its writer holds a lock on it.
constexpr std::string_view staging_prefix = ".muster-";
constexpr std::string_view staging_suffix = ".part";

/// The lock shows a writer in another container or on another machine. The process id covers the moment before a
/// writer has the lock; but ids are reused, so it vouches only for a recent file.
bool is_abandoned(int descriptor, pid_t writer) {
    constexpr std::time_t recent_seconds = 600;
    struct stat status{};
    if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    const bool may_be_alive = ::kill(writer, 0) == 0 || errno != ESRCH;
    if (may_be_alive && std::time(nullptr) - status.st_mtime < recent_seconds) return false;
    return ::flock(descriptor, LOCK_SH | LOCK_NB) == 0;
}

void remove_abandoned(const std::filesystem::path& folder) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (!name.starts_with(staging_prefix) || name.find(staging_suffix) == std::string::npos) continue;
        const std::int64_t writer = leading_integer(name.substr(staging_prefix.size())).value_or(0);
        if (writer <= 0 || writer > std::numeric_limits<pid_t>::max()) continue;
        const int descriptor = ::open(entry->path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (descriptor < 0) continue;
        if (is_abandoned(descriptor, static_cast<pid_t>(writer))) ::unlink(entry->path().c_str());
        ::close(descriptor);
    }
}

/// Whether this process comes to the folder for the first time in a while. Listing it for every file would take a
/// program that writes many files quadratic time.
bool is_first_visit(const std::filesystem::path& folder) {
    static std::array<std::atomic<std::size_t>, 256> visited;
    const std::size_t hash = hash_value(folder);
    return visited[hash % visited.size()].exchange(hash) != hash;
}

std::string path_of_descriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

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

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path), destination_(follow_links(path)) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) {
        if (!S_ISREG(status.st_mode)) fail_because(S_ISDIR(status.st_mode) ? "it is a folder" : "not a regular file");
        check(::access(path.c_str(), W_OK) == 0);
    } else {
        check(errno == ENOENT);
    }

    if (is_first_visit(folder())) remove_abandoned(folder());
    if (!open_nameless()) {
        name_staging([&](const char* name) {  // not mkstemp: its files ignore the umask
            descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            return descriptor_ >= 0;
        });
    }
    ::flock(descriptor_, LOCK_EX | LOCK_NB);  // where there are no locks, nothing counts as abandoned
}

bool OutputFile::open_nameless() {
    descriptor_ = ::open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor_ < 0) return false;
    if (::access(path_of_descriptor(descriptor_).c_str(), F_OK) == 0) return true;
    ::close(descriptor_);  // without /proc it could never get a name
    return false;
}

void OutputFile::name_staging(FunctionRef<bool(const char*)> create) {
    static std::atomic<unsigned> serial = 0;
    while (staging_.empty()) {
        const std::filesystem::path name =
            folder() / fmt::format("{}{}-{}{}", staging_prefix, ::getpid(), serial++, staging_suffix);
        if (create(name.c_str())) {
            staging_ = name;
        } else {
            check(errno == EEXIST);
        }
    }
}

OutputFile::~OutputFile() {
    ::close(descriptor_);
    if (!staging_.empty()) ::unlink(staging_.c_str());
}

std::filesystem::path OutputFile::folder() const {
    return destination_.has_parent_path() ? destination_.parent_path() : ".";
}

void OutputFile::write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
        check(count >= 0 || errno == EINTR);
        if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
}

void OutputFile::seek(std::uint64_t offset) { check(::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) >= 0); }

void OutputFile::flush() {
    check(::fsync(descriptor_) == 0 || errno == EINVAL);  // some file systems cannot flush
}

void OutputFile::commit() {
    struct stat old{};
    if (::stat(destination_.c_str(), &old) == 0) ::fchmod(descriptor_, old.st_mode & 0777U);
    flush();
    give_a_name();
    check(::rename(staging_.c_str(), destination_.c_str()) == 0);
    staging_.clear();
}

void OutputFile::offer() {
    give_a_name();
    if (::link(staging_.c_str(), destination_.c_str()) == 0 || errno == EEXIST) return;
    check(::rename(staging_.c_str(), destination_.c_str()) == 0);  // some file systems have no links
    staging_.clear();
}

/// A link cannot replace a file, so a nameless one has a staging name for a moment.
void OutputFile::give_a_name() {
    name_staging([&](const char* name) {
        return ::linkat(AT_FDCWD, path_of_descriptor(descriptor_).c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
}

void OutputFile::fail_because(std::string_view reason) const {
    fail(ErrorCode::io, "cannot write '{}': {}", path_.string(), reason);
}

void OutputFile::check(bool succeeded) const {
    if (!succeeded) fail_because(std::generic_category().message(errno));
}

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
