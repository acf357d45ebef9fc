#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "muster/error.hpp"
#include "muster/export.h"

namespace muster {

namespace pool {
class Core;
class Inbox;
class TaskQueue;
struct Worker;
}  // namespace pool

/// One piece of work and its outcome. `DevicePool::submit` makes these; derive from it only to build another kind of
/// future. It is resolved exactly once: by running, by failing, or by being cancelled.
class MUSTER_API PoolTask {
public:
    PoolTask() = default;
    PoolTask(const PoolTask&) = delete;
    PoolTask& operator=(const PoolTask&) = delete;

    /// Logs an error that nobody took.
    virtual ~PoolTask();

    bool started() const { return stage_.load() == Stage::started; }
    bool cancelled() const { return stage_.load() == Stage::cancelled; }
    bool done() const { return done_.load(); }

    /// Whether it is now cancelled, and so will never run.
    bool cancel();

    /// Whether it was done in time. With no limit, a wait that could never end throws ErrorCode::invalid_state.
    bool wait(std::optional<double> seconds = std::nullopt);

    /// From `publish` on: hands over what it threw, once. A cancelled task has ErrorCode::cancelled.
    std::exception_ptr take_error();

protected:
    // A worker calls these in this order. Whoever cancels the task calls all but the first.
    virtual void run() = 0;
    virtual void drop_arguments() noexcept {}
    virtual void publish() noexcept {}   ///< just before it is done
    virtual void announce() noexcept {}  ///< just after; the place for callbacks

private:
    friend class pool::Core;
    friend class pool::Inbox;
    friend class pool::TaskQueue;

    enum class Stage : std::uint8_t { queued, awaiting_event, started, cancelled };

    std::atomic<Stage> stage_ = Stage::queued;
    std::atomic<bool> done_ = false;
    std::atomic<bool> awaited_ = false;
    bool serial_ = false;
    int lane_ = 0;
    std::uint64_t number_ = 0;
    PoolTask* previous_ = nullptr;
    PoolTask* next_ = nullptr;
    pool::Worker* worker_ = nullptr;
    std::shared_ptr<PoolTask> self_;  // while it is queued
    std::shared_ptr<pool::Core> core_;
    std::unique_ptr<std::function<void()>> event_;
    std::exception_ptr error_;
};

namespace detail {

template <class T>
class TaskWithResult : public PoolTask {
public:
    std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>> result;
};

template <class Fn>
using ResultOf = std::decay_t<std::invoke_result_t<Fn&>>;

/// The callable, the result and the queue's links share one allocation.
template <class Fn>
class Call final : public TaskWithResult<ResultOf<Fn>> {
public:
    explicit Call(Fn fn) : fn_(std::move(fn)) {}

private:
    void run() override {
        if constexpr (std::is_void_v<ResultOf<Fn>>) {
            (*fn_)();
        } else {
            this->result.emplace((*fn_)());
        }
    }
    void drop_arguments() noexcept override { fn_.reset(); }

    std::optional<Fn> fn_;
};

}  // namespace detail

/// The result of a task. It may outlive its pool, and dropping it neither waits nor cancels.
template <class T>
class Future {
public:
    Future() = default;
    explicit Future(std::shared_ptr<detail::TaskWithResult<T>> task) : task_(std::move(task)) {}
    Future(Future&&) noexcept = default;
    Future& operator=(Future&&) noexcept = default;

    /// False once `get` has handed over the outcome. Every other method then throws ErrorCode::invalid_state.
    bool valid() const { return task_ != nullptr; }

    bool done() const { return task().done(); }
    bool cancelled() const { return task().cancelled(); }

    /// False if the task has started.
    bool cancel() const { return task().cancel(); }

    void wait() const { task().wait(); }
    bool wait_for(double seconds) const { return task().wait(seconds); }

    /// Waits, then returns the result or throws what the task threw.
    T get() {
        wait();
        const auto finished = std::move(task_);
        if (auto error = finished->take_error()) std::rethrow_exception(std::move(error));
        if constexpr (!std::is_void_v<T>) return *std::exchange(finished->result, std::nullopt);
    }

private:
    PoolTask& task() const {
        if (!task_) throw Error(ErrorCode::invalid_state, "the future is empty: its result can be taken only once");
        return *task_;
    }

    std::shared_ptr<detail::TaskWithResult<T>> task_;
};

}  // namespace muster
