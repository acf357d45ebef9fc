#include "sys/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace muster {

MappedFile::MappedFile(const std::filesystem::path& path) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status{};
    const bool is_open = descriptor >= 0 && ::fstat(descriptor, &status) == 0;
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ > 0) start_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
    const int reason = errno;
    if (descriptor >= 0) ::close(descriptor);
    if (!is_open || start_ == MAP_FAILED)
        fail(ErrorCode::io, "cannot read '{}': {}", path.string(), std::generic_category().message(reason));
    // What comes from the disk then comes in huge pages, where the file system has them.
    if (size_ > 0) ::madvise(start_, size_, MADV_HUGEPAGE);
}

MappedFile::~MappedFile() {
    if (size_ > 0) ::munmap(start_, size_);
}

}  // namespace muster
