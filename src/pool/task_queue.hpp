#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "muster/pool_future.hpp"

namespace muster::pool {

/// Where submitters leave tasks without taking the pool's mutex. Only its holder may take them, or close it.
class Inbox {
public:
    /// False once closed.
    bool push(PoolTask& task) {
        task.next_ = newest_.load(std::memory_order_relaxed);
        do {
            if (task.next_ == closed()) return false;
        } while (!newest_.compare_exchange_weak(task.next_, &task));
        return true;
    }

    bool has_tasks() const {
        const PoolTask* newest = newest_.load();
        return newest != nullptr && newest != closed();
    }

    // Both give a chain through `next_`, oldest first.
    PoolTask* take() { return has_tasks() ? reversed(newest_.exchange(nullptr)) : nullptr; }
    PoolTask* close() {
        PoolTask* newest = newest_.exchange(closed());
        return newest == closed() ? nullptr : reversed(newest);
    }

private:
    static PoolTask* closed() { return reinterpret_cast<PoolTask*>(std::uintptr_t{1}); }

    static PoolTask* reversed(PoolTask* task) {
        PoolTask* done = nullptr;
        while (task != nullptr) {
            PoolTask* rest = std::exchange(task->next_, done);
            done = std::exchange(task, rest);
        }
        return done;
    }

    std::atomic<PoolTask*> newest_ = nullptr;
};

/// Tasks in order of arrival, linked through themselves so that queueing cannot fail.
class TaskQueue {
public:
    bool empty() const { return first_ == nullptr; }
    PoolTask* front() const { return first_; }

    /// The oldest whose event no worker is waiting for.
    PoolTask* first_unclaimed() const {
        PoolTask* task = first_;
        while (task != nullptr && task->worker_ != nullptr) task = task->next_;
        return task;
    }

    void push_back(PoolTask& task) {
        task.previous_ = last_;
        task.next_ = nullptr;
        (last_ != nullptr ? last_->next_ : first_) = &task;
        last_ = &task;
    }

    void remove(PoolTask& task) {
        (task.previous_ != nullptr ? task.previous_->next_ : first_) = task.next_;
        (task.next_ != nullptr ? task.next_->previous_ : last_) = task.previous_;
    }

private:
    PoolTask* first_ = nullptr;
    PoolTask* last_ = nullptr;
};

}  // namespace muster::pool
