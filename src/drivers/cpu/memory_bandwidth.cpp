#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>
#include <mutex>

#include "base/fork_safe_mutex.hpp"
#include "drivers/cpu/cpu_driver.hpp"
#include "parallel/compute_pool.hpp"
#include "sys/host.hpp"
#include "sys/host_memory.hpp"

namespace muster::cpu {
namespace {

constexpr std::int64_t piece_bytes = 1 << 20;
constexpr int passes = 4;

/// Twice what the cores' share of the last cache holds, so that no pass finds what the one before left there.
std::int64_t piece_count(int cores) {
    const std::int64_t cached = std::max(cache_bytes_per_core(2), cache_bytes_per_core(3)).value_or(0) * cores;
    return std::max<std::int64_t>(64, 2 * cached / piece_bytes);
}

std::optional<double> measure() {
    parallel::ComputePool& pool = parallel::compute_pool();
    const std::int64_t pieces = piece_count(pool.size());
    const auto bytes = static_cast<size_t>(pieces * piece_bytes);
    const auto release = [bytes](char* memory) { release_pages(memory, bytes); };
    const std::unique_ptr<char, decltype(release)> buffer(
        static_cast<char*>(HostMemory().admits(bytes) ? allocate_pages(bytes) : nullptr), release);
    if (!buffer) return std::nullopt;

    const auto for_each_piece = [&](auto work) {
        pool.for_each(pieces, pool.size(),
                      [&](int64_t piece, int /*lane*/) { work(buffer.get() + piece * piece_bytes); });
    };
    // Pages that were never written all share one page of zeros.
    for_each_piece([](char* piece) { std::memset(piece, 1, piece_bytes); });

    // The C library's search for a byte that is not there is a read with the processor's widest vectors.
    std::atomic<int> read_whole = 0;
    const auto start = std::chrono::steady_clock::now();
    for (int pass = 0; pass < passes; ++pass) {
        for_each_piece([&](const char* piece) { read_whole += std::memchr(piece, 0, piece_bytes) == nullptr ? 1 : 0; });
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return static_cast<double>(read_whole * piece_bytes) / elapsed.count();
}

}  // namespace

std::optional<double> memory_bandwidth() {
    static auto* const mutex = new ForkSafeMutex(LockRank::discovery);
    static std::optional<double> measured;
    const std::scoped_lock lock(*mutex);
    if (!measured) measured = measure();
    return measured;
}

}  // namespace muster::cpu
