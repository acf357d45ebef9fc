#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.hpp"
#include "base/integers.hpp"

namespace muster::parallel {

/// Runs one task. No two tasks run at once on the same lane, so a lane can own scratch memory.
using Task = FunctionRef<void(int64_t index, int lane)>;

/// Threads that help callers with loops. The caller always works too, so a loop never waits for a free thread.
/// Any number of threads may call at once; together they get no more helpers than there are idle cores.
class ComputePool {
public:
    /// `size` counts one caller. The other threads start when the first loop can use them.
    explicit ComputePool(int size);
    ComputePool(const ComputePool&) = delete;
    ComputePool& operator=(const ComputePool&) = delete;
    ~ComputePool();

    int size() const { return size_; }

    /// Runs tasks 0 to count - 1 on lanes below `lanes`. If any throws, the first error is rethrown once all have
    /// stopped; the rest may not have run. The caller checks for cancellation between its tasks, and a long task should
    /// too.
    void for_each(int64_t count, int lanes, Task task);

    /// Counts this thread as occupying a core, also between its loops, so that others do not call helpers onto it.
    class Caller {
    public:
        explicit Caller(ComputePool& pool);
        Caller(const Caller&) = delete;
        Caller& operator=(const Caller&) = delete;
        ~Caller();

    private:
        ComputePool* pool_;  // null where the thread was counted already
    };

private:
    struct Worker;
    void start_workers();

    int size_;
    std::atomic<int> busy_cores_ = 0;
    std::once_flag started_;
    std::vector<std::unique_ptr<Worker>> workers_;
};

/// The process's pool, sized by the affinity mask and the cgroup quota. A forked child gets a new one.
ComputePool& compute_pool();

}  // namespace muster::parallel
