#include "sys/host_memory.hpp"
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include "sys/cgroups.hpp"
#include "sys/system_files.hpp"

namespace muster {
namespace {

using Bytes = std::optional<std::int64_t>;

// Version 1 spells "no limit" as a number near 2^63.
constexpr std::int64_t unlimited = std::int64_t{1} << 60;

// A look reads a handful of files, which takes a few per cent of the time that the first touch of this much does.
constexpr std::uint64_t bytes_between_looks = 8 << 20;

Bytes least(Bytes a, Bytes b) { return a && b ? std::min(a, b) : a ? a : b; }

Bytes meminfo_bytes(std::string_view meminfo, std::string_view name) {
    const Bytes kibibytes = leading_integer(table_entry(meminfo, name, ':').value_or(""));
    return kibibytes ? Bytes(*kibibytes << 10) : std::nullopt;
}

Bytes read_limit(const std::string& path) {
    const Bytes limit = read_system_integer(path);
    return limit && *limit >= 0 && *limit < unlimited ? limit : std::nullopt;
}

Bytes limit_of(const std::string& cgroup) {
    return least(read_limit(cgroup + "/memory.max"), read_limit(cgroup + "/memory.limit_in_bytes"));
}

/// What is left under the limit in one file, given the usage in another.
Bytes left_under(const std::string& limit_file, const std::string& usage_file) {
    const Bytes limit = read_limit(limit_file);
    return limit ? Bytes(*limit - read_system_integer(usage_file).value_or(0)) : std::nullopt;
}

/// The file lists leave out tmpfs and shared memory, which "file" and "cache" include but which cannot be dropped.
std::int64_t reclaimable_in(const std::string& cgroup, bool is_version_2) {
    const std::string statistics = read_system_file(cgroup + "/memory.stat").value_or("");
    const auto field = [&](const char* name) {
        return leading_integer(table_entry(statistics, name, ' ').value_or("")).value_or(0);
    };
    return is_version_2 ? field("active_file") + field("inactive_file") + field("slab_reclaimable")
                        : field("total_active_file") + field("total_inactive_file");
}

Bytes room_in(const std::string& cgroup, std::int64_t free_swap) {
    const std::string file = cgroup + "/memory.";
    if (const Bytes left = left_under(file + "max", file + "current")) {
        const Bytes swap = least(free_swap, left_under(file + "swap.max", file + "swap.current"));
        return *left + reclaimable_in(cgroup, true) + std::max<std::int64_t>(swap.value_or(0), 0);
    }
    if (const Bytes left = left_under(file + "limit_in_bytes", file + "usage_in_bytes")) {
        const Bytes with_swap = left_under(file + "memsw.limit_in_bytes", file + "memsw.usage_in_bytes");
        return least(*left + free_swap, with_swap).value_or(0) + reclaimable_in(cgroup, false);
    }
    return std::nullopt;
}

/// ZFS keeps its file cache where MemAvailable does not count it.
std::int64_t zfs_cache_bytes(const std::string& root) {
    const std::string statistics = read_system_file(root + "/proc/spl/kstat/zfs/arcstats").value_or("");
    const auto field = [&](const char* name) {  // name type value
        return leading_integer(split(table_entry(statistics, name, ' ').value_or(""), ' ').back()).value_or(0);
    };
    return std::max<std::int64_t>(field("size") - field("c_min"), 0);
}

std::optional<std::uint64_t> at_least_zero(Bytes bytes) {
    if (!bytes) return std::nullopt;
    return static_cast<std::uint64_t>(std::max<std::int64_t>(*bytes, 0));
}

#ifdef MUSTER_SANITIZED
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

HostMemory::HostMemory(std::string root) : root_(std::move(root)), cgroups_(cgroup_folders(root_, "memory")) {}

std::optional<std::uint64_t> HostMemory::total_bytes() const {
    Bytes total = meminfo_bytes(read_system_file(root_ + "/proc/meminfo").value_or(""), "MemTotal");
    for (const std::string& cgroup : cgroups_) total = least(total, limit_of(cgroup));
    return at_least_zero(total);
}

std::optional<std::int64_t> HostMemory::room(bool with_swap) const {
    const std::string meminfo = read_system_file(root_ + "/proc/meminfo").value_or("");
    const std::int64_t free_swap = with_swap ? meminfo_bytes(meminfo, "SwapFree").value_or(0) : 0;
    Bytes bytes = meminfo_bytes(meminfo, "MemAvailable");
    if (bytes) *bytes += free_swap + zfs_cache_bytes(root_);
    for (const std::string& cgroup : cgroups_) bytes = least(bytes, room_in(cgroup, free_swap));
    return bytes;
}

std::optional<std::uint64_t> HostMemory::free_bytes() const { return at_least_zero(room(false)); }

bool HostMemory::admits(std::uint64_t bytes) {
    if (bytes < bytes_between_looks && (unchecked_bytes_ += bytes) < bytes_between_looks) return true;
    const bool fits = bytes <= at_least_zero(room(true)).value_or(UINT64_MAX);
    if (fits) unchecked_bytes_ = 0;
    return fits;
}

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
