#include "base/cancellation.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"

namespace muster {
namespace {

/// Python answers under its interpreter lock, for which a busy program makes it wait 5 ms.
constexpr std::chrono::milliseconds question_interval(50);

thread_local Cancellation* this_threads_cancellation = nullptr;

}  // namespace

Cancellation::Cancellation(const StopOptions& options, std::optional<Clock::time_point> start)
    : options_(options), outer_(this_threads_cancellation) {
    require(options.timeout.value_or(0) >= 0, "timeout must be 0 seconds or more, not {}", options.timeout.value_or(0));
    if (!options.timeout && !options.cancel && !options.should_stop) return;
    const Clock::time_point now = Clock::now();
    start_ = start.value_or(now);
    next_question_ = now + question_interval;
    this_threads_cancellation = this;
}

Cancellation::~Cancellation() { this_threads_cancellation = outer_; }

Cancellation* Cancellation::current() { return this_threads_cancellation; }

Cancellation::Adopted::Adopted(Cancellation* cancellation)
    : before_(std::exchange(this_threads_cancellation, cancellation)) {}

Cancellation::Adopted::~Adopted() { this_threads_cancellation = before_; }

void Cancellation::check() {
    if (options_.timeout || options_.should_stop) {
        const Clock::time_point now = Clock::now();
        if (options_.timeout && std::chrono::duration<double>(now - start_).count() >= *options_.timeout)
            fail(ErrorCode::cancelled, "the run was cancelled: it reached its timeout of {} s", *options_.timeout);

        // The user's code may wait for a thread that is forking, and that would wait for any such mutex.
        const bool may_ask = options_.should_stop && std::this_thread::get_id() == owner_;
        if (may_ask && now >= next_question_ && !was_told_to_stop_ && !ForkSafeMutex::is_any_held()) {
            const Adopted apart(nullptr);
            was_told_to_stop_ = options_.should_stop();
            next_question_ = Clock::now() + question_interval;
        }
    }
    if (was_told_to_stop_ || (options_.cancel && options_.cancel->is_cancelled()))
        fail(ErrorCode::cancelled, "the run was cancelled");
}

void check_cancelled() {
    for (Cancellation* each = this_threads_cancellation; each != nullptr; each = each->outer_) each->check();
}

}  // namespace muster
