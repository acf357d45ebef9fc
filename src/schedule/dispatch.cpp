#include "schedule/dispatch.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <new>

#include "muster/error.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/rates.hpp"
#include "trace/span.hpp"

namespace muster::schedule {
namespace {

/// How often a waiting caller looks again at workers that are overdue.
constexpr std::chrono::milliseconds review_interval(25);

/// A job while it runs. Turns that are still queued keep it alive, but once it is over they do not touch the callbacks.
class Running : public std::enable_shared_from_this<Running> {
public:
    Running(Job job, const Callbacks& callbacks) : dispatcher_(std::move(job)), callbacks_(callbacks) {}

    Outcome lead() {
        Lock lock(mutex_);
        for (call_workers(lock); !dispatcher_.is_over() || posting_ > 0; call_workers(lock)) {
            if (!callers_turns_.empty()) {
                const size_t device = callers_turns_.front();
                callers_turns_.pop_front();
                work(device, lock);
            } else if (changed_.wait_for(lock, review_interval) == std::cv_status::timeout &&
                       callbacks_.while_waiting) {
                if (const auto error = unlocked(lock, callbacks_.while_waiting)) dispatcher_.abort(error);
            }
        }
        return dispatcher_.outcome();
    }

private:
    using Lock = std::unique_lock<std::mutex>;

    /// One invitation, which is answered exactly once whatever becomes of its turn.
    class Ticket {
    public:
        Ticket(std::shared_ptr<Running> job, size_t device) : job_(std::move(job)), device_(device) {}
        Ticket(const Ticket&) = delete;
        Ticket& operator=(const Ticket&) = delete;

        ~Ticket() {
            if (is_answered_) return;
            try {
                throw Error(ErrorCode::cancelled, "its worker dropped the task");
            } catch (...) {
                answer(std::current_exception());
            }
        }

        void answer(const std::exception_ptr& refusal) noexcept {
            if (!is_answered_.exchange(true)) job_->take_turn(device_, refusal);
        }

    private:
        std::shared_ptr<Running> job_;
        size_t device_;
        std::atomic<bool> is_answered_ = false;
    };

    /// What `body` throws, if anything.
    template <class Body>
    static std::exception_ptr unlocked(Lock& lock, const Body& body) noexcept {
        std::exception_ptr error;
        lock.unlock();
        try {
            body();
        } catch (...) {
            error = std::current_exception();
        }
        lock.lock();
        return error;
    }

    /// Keeping the books can fail only for lack of memory, and then the job fails.
    template <class Body>
    void guarded(const Body& body) noexcept {
        try {
            body();
        } catch (...) {
            dispatcher_.abort(std::current_exception());
        }
    }

    void take_turn(size_t device, const std::exception_ptr& refusal) noexcept {
        Lock lock(mutex_);
        if (refusal) {
            // This may be inside the pool's own lock, so it is left to the caller to post again.
            guarded([&] { dispatcher_.refuse(device, refusal); });
        } else {
            work(device, lock);
            call_workers(lock);
        }
        if (refusal || dispatcher_.is_over()) changed_.notify_one();
    }

    void call_workers(Lock& lock) noexcept {
        guarded([&] {
            for (const size_t device : dispatcher_.invite(clock_.seconds())) {
                if (dispatcher_.is_over()) return;
                if (dispatcher_.job().participants[device].runs_on_caller) {
                    callers_turns_.push_back(device);
                    changed_.notify_one();
                    continue;
                }
                ++posting_;
                if (const auto error = unlocked(lock, [&] { post(device); })) dispatcher_.abort(error);
                --posting_;
            }
        });
    }

    void post(size_t device) {
        const auto ticket = std::make_shared<Ticket>(shared_from_this(), device);
        try {
            callbacks_.post(device, [ticket](const std::exception_ptr& refusal) { ticket->answer(refusal); });
        } catch (...) {
            ticket->answer(std::current_exception());
        }
    }

    void work(size_t device, Lock& lock) noexcept {
        guarded([&] {
            const std::optional<Chunk> chunk = dispatcher_.take(device, clock_.seconds());
            if (!chunk) return;
            const auto error = unlocked(lock, [&] { run(*chunk); });
            if (!error) return dispatcher_.finish(*chunk, clock_.seconds());

            Failure failure = Failure::fatal;
            // A trim that fails has freed nothing, which the next chunk will show.
            static_cast<void>(unlocked(lock, [&] {
                failure = callbacks_.classify(error);
                if (failure == Failure::memory && callbacks_.trim) callbacks_.trim(device);
            }));
            dispatcher_.fail(*chunk, failure, error, clock_.seconds());
        });
    }

    void run(const Chunk& chunk) const {
        trace::Span span("chunk", "chunk");
        span.with("device", dispatcher_.job().participants[chunk.device].key)
            .with("first", chunk.items.begin)
            .with("items", chunk.items.size());
        callbacks_.run(chunk.device, chunk.items);
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    Dispatcher dispatcher_;
    const Callbacks& callbacks_;
    const Stopwatch clock_;
    std::deque<size_t> callers_turns_;
    int posting_ = 0;  // threads that are inside the callbacks' `post`
};

}  // namespace

Failure classify(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const Error& known) {
        if (known.code() == ErrorCode::out_of_memory) return Failure::memory;
        if (known.code() == ErrorCode::device_error) return Failure::transient;
        const bool is_gone = known.code() == ErrorCode::device_lost || known.code() == ErrorCode::device_unavailable;
        return is_gone ? Failure::device : Failure::fatal;
    } catch (const std::bad_alloc&) {
        return Failure::memory;
    } catch (...) {
        return Failure::fatal;
    }
}

Outcome dispatch(Job job, const Callbacks& callbacks) {
    return std::make_shared<Running>(std::move(job), callbacks)->lead();
}

}  // namespace muster::schedule
