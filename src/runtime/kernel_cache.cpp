#include "runtime/kernel_cache.hpp"

#include <map>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/lru_cache.hpp"
#include "hal/launch.hpp"
#include "sys/disk_cache.hpp"
#include "trace/span.hpp"

namespace muster::runtime {
namespace {

/// A model needs a few dozen. A program keeps its own alive, whatever happens here.
constexpr size_t kernels_in_memory = 1024;
constexpr std::uint64_t bytes_on_disk = 512 << 20;

}  // namespace

struct KernelCache::State {
    hal::Device& device;
    LruCache<hal::Function> loaded{CacheCapacity{kernels_in_memory}};
    ForkSafeMutex compiling{LockRank::compiling};

    ForkSafeMutex judging{LockRank::leaf};
    std::map<std::string, bool, std::less<>> verdicts;
    std::vector<std::string> faults;
};

KernelCache::KernelCache(hal::Device& device) : state_(new State{device}) {}
KernelCache::~KernelCache() = default;

std::shared_ptr<const hal::Function> KernelCache::load(const std::string& source, const std::string& entry) {
    const std::string key = entry + '\n' + source;
    if (auto function = state_->loaded.find(key)) return function;

    const std::scoped_lock lock(state_->compiling);
    std::shared_ptr<const hal::Function> function = state_->loaded.find(key);  // by whoever held the lock
    if (function) return function;

    hal::Device& device = state_->device;
    const DiskCache disk("kernels", bytes_on_disk);
    const std::string disk_key = device.compiler_identity() + '\n' + key;
    if (const auto binary = disk.find(disk_key)) {
        try {
            function = device.load(*binary, entry);
        } catch (const Error& error) {
            // A driver may change without changing its version.
            if (error.code() != ErrorCode::device_error) throw;
            log(LogLevel::info, fmt::format("compiling {} again: {}", entry, error.what()));
        }
    }
    if (!function) {
        const trace::Span span("compile", entry);
        const std::string binary = device.compile(source, entry);
        ++compiles_;
        function = device.load(binary, entry);
        disk.store(disk_key, binary);
    }
    state_->loaded.insert(key, function);
    return function;
}

bool KernelCache::passes(std::string_view key, FunctionRef<std::string()> find_fault) {
    std::unique_lock lock(state_->judging);
    if (const auto known = state_->verdicts.find(key); known != state_->verdicts.end()) return known->second;
    lock.unlock();
    const std::string fault = find_fault();
    lock.lock();
    const auto [verdict, is_new] = state_->verdicts.emplace(key, fault.empty());
    if (is_new && !fault.empty()) {
        state_->faults.push_back(fault);
        log(LogLevel::warning, fault);
    }
    return verdict->second;
}

std::vector<std::string> KernelCache::faults() const {
    const std::scoped_lock lock(state_->judging);
    return state_->faults;
}

}  // namespace muster::runtime
