#include "parallel/compute_pool.hpp"

#include <algorithm>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#include "base/cancellation.hpp"
#include "base/log.hpp"
#include "parallel/mailbox.hpp"
#include "sys/host.hpp"
#include "sys/threads.hpp"

namespace muster::parallel {
namespace {

thread_local bool is_counted = false;

/// One loop. Each lane starts on its own stretch of tasks, so that consecutive kernels find their data in the same
/// core's cache, and then helps with the others' stretches.
class Job {
public:
    Job(int64_t count, int lanes, Task task) : task_(task), stretches_(static_cast<size_t>(lanes)) {
        for (int lane = 0; lane < lanes; ++lane) {
            const Range range = part_of(count, lanes, lane);
            stretches_[lane].next.store(range.begin, std::memory_order_relaxed);
            stretches_[lane].end = range.end;
        }
    }

    void work(int lane) noexcept {
        const Cancellation::Adopted cancellation(cancellation_);
        try {
            for (size_t i = 0; i < stretches_.size(); ++i) {
                Stretch& stretch = stretches_[(lane + i) % stretches_.size()];
                for (int64_t index = stretch.next++; index < stretch.end; index = stretch.next++) {
                    if (failed_.load(std::memory_order_relaxed)) return;
                    if (lane == 0) check_cancelled();
                    task_(index, lane);
                }
            }
        } catch (...) {
            if (!failed_.exchange(true)) error_ = std::current_exception();
        }
    }

    void rethrow_any_error() const {
        if (error_) std::rethrow_exception(error_);
    }

private:
    struct alignas(64) Stretch {
        std::atomic<int64_t> next;
        int64_t end = 0;
    };

    Task task_;
    Cancellation* cancellation_ = Cancellation::current();
    std::vector<Stretch> stretches_;
    std::atomic<bool> failed_ = false;
    std::exception_ptr error_;
};

/// Only the caller that took a worker from `idle` gives it back, so nobody else's job can slip in between.
enum class State : std::uint8_t { idle, taken, offered, working, finished, dismissed };

}  // namespace

struct alignas(64) ComputePool::Worker {
    Mailbox<State> state;
    Job* job = nullptr;
    int lane = 0;
    Worker* next_helper = nullptr;
    std::thread thread;

    void serve() {
        is_counted = true;
        while (state.wait([](State s) { return s == State::offered || s == State::dismissed; }) == State::offered) {
            if (!state.replace(State::offered, State::working)) continue;
            job->work(lane);
            state.post(State::finished);
        }
    }

    /// A worker that has not even woken yet is not waited for.
    void release() {
        if (state.replace(State::offered, State::idle)) return;
        state.wait([](State s) { return s == State::finished; });
        state.replace(State::finished, State::idle);
    }
};

ComputePool::ComputePool(int size) : size_(std::max(size, 1)) {}

ComputePool::~ComputePool() {
    for (const auto& worker : workers_) {
        worker->state.post(State::dismissed);
        worker->thread.join();
    }
}

void ComputePool::start_workers() {
    workers_.reserve(static_cast<size_t>(size_));
    const std::vector<int> cores = process_cores();
    try {
        for (int number = 1; number < size_; ++number) {
            auto worker = std::make_unique<Worker>();
            worker->thread = std::thread(&Worker::serve, worker.get());
            // From here, since a worker that inherits a pinned caller's core would wait for it just to leave it.
            run_thread_on(worker->thread.native_handle(), cores);
            name_thread(worker->thread.native_handle(), "muster-cpu-" + std::to_string(number));
            workers_.push_back(std::move(worker));
        }
    } catch (const std::system_error& error) {
        log(LogLevel::warning, "computing on " + std::to_string(workers_.size() + 1) + " of " + std::to_string(size_) +
                                   " threads, as no more could be started: " + error.what());
    }
}

void ComputePool::for_each(int64_t count, int lanes, Task task) {
    lanes = static_cast<int>(std::min<int64_t>({lanes, size_, count}));
    if (lanes <= 1) {
        for (int64_t index = 0; index < count; ++index) {
            check_cancelled();
            task(index, 0);
        }
        return;
    }
    std::call_once(started_, &ComputePool::start_workers, this);
    const Caller caller(*this);
    Job job(count, lanes, task);

    Worker* helpers = nullptr;
    int helper_count = 0;
    for (const auto& worker : workers_) {
        if (helper_count + 1 == lanes || busy_cores_.load() >= size_) break;
        if (!worker->state.replace(State::idle, State::taken)) continue;
        ++busy_cores_;
        worker->job = &job;
        worker->lane = ++helper_count;
        worker->next_helper = std::exchange(helpers, worker.get());
        worker->state.post(State::offered);
    }

    job.work(0);
    while (helpers != nullptr) std::exchange(helpers, helpers->next_helper)->release();
    busy_cores_ -= helper_count;
    job.rethrow_any_error();
}

ComputePool::Caller::Caller(ComputePool& pool) : pool_(std::exchange(is_counted, true) ? nullptr : &pool) {
    if (pool_ != nullptr) ++pool_->busy_cores_;
}

ComputePool::Caller::~Caller() {
    if (pool_ == nullptr) return;
    --pool_->busy_cores_;
    is_counted = false;
}

ComputePool& compute_pool() {
    // Never destroyed: other threads may still compute while the process exits, and a child has no threads to join.
    // A guarded static would stay locked in a child that was forked while it was being made.
    static constinit std::atomic<ComputePool*> current = nullptr;
    ComputePool* pool = current.load(std::memory_order_acquire);
    if (pool != nullptr) return *pool;

    call_in_forked_children([] { current.store(nullptr); });
    auto made = std::make_unique<ComputePool>(usable_cores());
    return current.compare_exchange_strong(pool, made.get()) ? *made.release() : *pool;
}

}  // namespace muster::parallel
