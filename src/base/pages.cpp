#include "base/pages.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace muster {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t smallest_mapping = SIZE_MAX;  // AddressSanitizer guards only the heap.
#else
constexpr std::size_t smallest_mapping = 128 << 10;
#endif
constexpr std::size_t huge_page = 2 << 20;

std::size_t whole_pages(std::size_t bytes) {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page;
}

}  // namespace

void* allocate_pages(std::size_t bytes) {
    if (bytes < smallest_mapping) {
        void* memory = nullptr;
        return ::posix_memalign(&memory, host_alignment, bytes) == 0 ? memory : nullptr;
    }

    // Huge pages save a fault per 4 KiB at first touch, and TLB misses ever after. They must be aligned, so map more
    // than is needed and give back both ends.
    const std::size_t size = whole_pages(bytes);
    const std::size_t slack = size >= huge_page ? huge_page : 0;
    // Small pages are about twice as quick to get all at once as by a fault each.
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (slack == 0 ? MAP_POPULATE : 0);
    void* mapped = ::mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    if (slack == 0) return mapped;

    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
    std::byte* start = static_cast<std::byte*>(mapped) + lead;
    if (lead > 0) ::munmap(mapped, lead);
    ::munmap(start + size, slack - lead);
    ::madvise(start, size, MADV_HUGEPAGE);
    return start;
}

void release_pages(void* memory, std::size_t bytes) noexcept {
    if (bytes < smallest_mapping) {
        std::free(memory);
    } else {
        ::munmap(memory, whole_pages(bytes));
    }
}

void trim_heap() noexcept {
#ifdef __GLIBC__
    ::malloc_trim(0);
#endif
}

}  // namespace muster
