#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "muster/device.hpp"
#include "muster/export.h"
#include "muster/item_range.hpp"
#include "muster/pool_future.hpp"
#include "muster/pool_options.hpp"

namespace muster {

namespace pool {
struct Access;
}

/// Where a task goes: a key, a family or alias name with one match, or an index into the first accelerator family.
struct PoolTarget {
    PoolTarget(std::string text) : name(std::move(text)) {}
    PoolTarget(std::string_view text) : name(text) {}
    PoolTarget(const char* text) : name(text) {}
    PoolTarget(int index) : name(std::to_string(index)) {}
    PoolTarget(const Device& device) : name(device.key()) {}

    std::string name;
};

struct TaskOptions {
    /// Serial tasks of one key run one at a time, in order, on its first worker.
    bool serial = false;

    /// Blocks until a device event is reached. The worker calls it before it takes the lock. Accelerators only.
    std::function<void()> event;
};

struct MapOptions {
    std::uint64_t fixed_bytes = 0;  ///< that a device needs whatever the range
    std::uint64_t item_bytes = 1;
    std::string scope = "all";  ///< the physical devices of this scope take part
};

enum class LockMode : std::uint8_t { exclusive, shared };

struct PoolStats {
    std::map<std::string, std::uint64_t> per_device;  ///< tasks completed by key, failed ones included
    std::uint64_t total = 0;
    std::int64_t threshold = 0;
};

struct PoolSnapshot {
    struct Key {
        std::string key;
        std::string type;  ///< the family of its physical device
        std::optional<int> index;
        std::string device;  ///< the key of its physical device
        int workers = 0;
        std::uint64_t in_flight = 0;  ///< queued or running
        std::uint64_t completed = 0;
        std::uint64_t cancelled = 0;
        std::optional<std::int64_t> until_trim;  ///< completions still needed; nothing where none would trigger
    };

    std::vector<Key> keys;
    std::uint64_t in_flight = 0;
    std::uint64_t completed = 0;
    std::int64_t threshold = 0;
    std::uint64_t passes = 0;
    std::vector<std::string> pending;  ///< devices that have triggered a sweep, or that one has yet to reach
    std::string last_sweep;            ///< its line in the log
};

/// An aligned table.
MUSTER_API std::string to_string(const PoolSnapshot& snapshot);

/// Holds the locks of some devices until it is destroyed.
class MUSTER_API DeviceLock {
public:
    DeviceLock(DeviceLock&&) noexcept = default;
    ~DeviceLock();

    /// Throws ErrorCode::invalid_state if this thread does not hold it.
    void unlock();

private:
    friend class DevicePool;
    DeviceLock(const std::shared_ptr<pool::Core>& core, std::string_view scope, LockMode mode, bool drain);

    std::shared_ptr<pool::Core> core_;
    std::vector<int> devices_;
    LockMode mode_;
    std::thread::id holder_;
};

/// Defers the janitor's sweeps until it and all others are destroyed.
class MUSTER_API TrimPause {
public:
    TrimPause(TrimPause&&) noexcept = default;
    ~TrimPause();

private:
    friend class DevicePool;
    explicit TrimPause(std::shared_ptr<pool::Core> core);

    std::shared_ptr<pool::Core> core_;
};

/// Workers, a reader-writer lock and counters for each device, and a janitor that trims their caches.
///
/// A scope is keys, families, alias names or indices joined by commas, or "all". A bad target or scope throws
/// ErrorCode::invalid_argument. A call that would deadlock throws ErrorCode::invalid_state, as does any call in a
/// forked child.
class MUSTER_API DevicePool {
public:
    explicit DevicePool(PoolOptions options = {});
    DevicePool(const DevicePool&) = delete;
    DevicePool& operator=(const DevicePool&) = delete;

    /// Shuts down, and waits for every accepted task unless that would deadlock.
    ~DevicePool();

    /// `fn` runs with its device current, under that device's shared lock.
    template <class Fn>
    Future<detail::ResultOf<Fn>> submit(const PoolTarget& target, Fn fn, TaskOptions options = {}) {
        auto task = std::make_shared<detail::Call<Fn>>(std::move(fn));
        enqueue(target, task, std::move(options));
        return Future<detail::ResultOf<Fn>>(std::move(task));
    }

    template <class Fn>
    Future<detail::ResultOf<Fn>> submit_serial(const PoolTarget& target, Fn fn) {
        return submit(target, std::move(fn), {true, nullptr});
    }

    /// Submits and waits. If the wait fails, the task is cancelled.
    template <class Fn>
    detail::ResultOf<Fn> call(const PoolTarget& target, Fn fn, TaskOptions options = {}) {
        auto future = submit(target, std::move(fn), std::move(options));
        try {
            future.wait();
        } catch (...) {
            future.cancel();
            throw;
        }
        return future.get();
    }

    /// Calls `fn(device, range)` for ranges that cover the items, more of them on faster devices, and returns what each
    /// call did, in item order. A range that fails for lack of memory or by a device's fault runs again, so `fn` must
    /// bear being called twice for an item.
    template <class Fn>
    auto map(std::int64_t items, Fn fn, const MapOptions& options = {}) {
        using Result = std::decay_t<std::invoke_result_t<Fn&, const std::string&, ItemRange>>;
        if constexpr (std::is_void_v<Result>) {
            for_each_range(items, std::ref(fn), options);
        } else {
            std::mutex mutex;
            std::map<std::int64_t, Result> by_start;
            const auto keep = [&](const std::string& device, ItemRange range) {
                Result result = fn(device, range);
                const std::scoped_lock lock(mutex);
                by_start.emplace(range.begin, std::move(result));
            };
            for_each_range(items, keep, options);
            std::vector<Result> results;
            for (auto& entry : by_start) results.push_back(std::move(entry.second));
            return results;
        }
    }

    /// What `submit` is built on. A task can be enqueued once.
    void enqueue(const PoolTarget& target, std::shared_ptr<PoolTask> task, TaskOptions options = {});

    /// The key that a target stands for.
    const std::string& resolve(const PoolTarget& target) const;

    /// The keys that a scope covers.
    std::vector<std::string> keys(std::string_view scope = "all") const;

    /// Returns when the scope has nothing queued or running.
    void wait(std::string_view scope = "all");
    bool wait_for(double seconds, std::string_view scope = "all");

    // Each takes all its devices at once or none of them.
    [[nodiscard]] DeviceLock lock(std::string_view scope = "all");
    [[nodiscard]] DeviceLock read_lock(std::string_view scope = "all");
    [[nodiscard]] DeviceLock wait_and_lock(std::string_view scope = "all");

    /// The same locks without a guard. Only the thread that acquired one can release it.
    void acquire(std::string_view scope, LockMode mode);
    void release(std::string_view scope, LockMode mode);

    [[nodiscard]] TrimPause pause_trimming();

    /// Sweeps now, on this thread, even during a pause. Both reach every device before they throw the first error.
    void trim();
    void synchronize();

    PoolStats stats() const;
    PoolSnapshot snapshot() const;

    /// Refuses new tasks. Accepted ones still run, unless they are cancelled. Inside a task it never waits.
    void shutdown(bool wait = true, bool cancel_queued = false);

    /// Shuts down and leaves the workers to finish by themselves: the destructor will not wait.
    void detach();

private:
    friend struct pool::Access;
    explicit DevicePool(std::shared_ptr<pool::Core> core);

    void for_each_range(std::int64_t items, const std::function<void(const std::string&, ItemRange)>& fn,
                        const MapOptions& options);

    std::shared_ptr<pool::Core> core_;
    bool detached_ = false;
};

}  // namespace muster
