#include "runtime/health.hpp"

#include <mutex>

#include "base/error.hpp"

namespace muster::runtime {
namespace {

/// Two looks at the clock would add a twentieth to a small op, so one op in 16 is timed. Multiples of the golden ratio
/// spread them evenly without falling into step with a caller's loop.
bool is_sampled(std::uint64_t number) { return number * 0x9e3779b97f4a7c15 >> 60 == 0; }

}  // namespace

hal::Diagnosis forked_diagnosis(std::string_view driver) {
    return {hal::Problem::forked,
            fmt::format("the {} driver was initialised before this process was forked, and cannot work in the child",
                        driver),
            "Start children with the 'spawn' or 'forkserver' method, or fork before any device but 'cpu' is listed or "
            "used."};
}

Health::Health(const hal::DeviceInfo& info) : key_(info.key), is_host_(info.memory_kind == hal::MemoryKind::host) {}

bool Health::adopt() {
    if (!is_host_) return false;
    const std::scoped_lock lock(mutex_);
    if (depth_ != fork_depth()) {
        started_ = finished_.load();  // the operations of the parent's other threads will never end here
        depth_ = fork_depth();
    }
    return true;
}

void Health::refuse() {
    if (is_forked()) {
        const hal::Diagnosis why = forked_diagnosis(key_.substr(0, key_.find(':')));
        fail(ErrorCode::device_unavailable, "cannot use the device '{}': {}. {}", key_, why.reason, why.advice);
    }
    if (!is_lost_) fail(ErrorCode::invalid_state, "{} has been shut down; initialize it to use it again", key_);
    const std::scoped_lock lock(mutex_);
    fail(ErrorCode::device_lost, "{} is lost, and takes no work until it is reset: {}", key_, cause_of_loss_);
}

void Health::note_failure(const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (is_lost_) return;  // whatever follows a loss only repeats it
    last_error_ = error.what();
    if (error.code() != ErrorCode::device_lost) return;
    cause_of_loss_ = error.what();
    is_lost_ = true;
}

void Health::clear_failures() {
    const std::scoped_lock lock(mutex_);
    last_error_.reset();
    is_lost_ = false;
}

std::optional<std::string> Health::last_error() const {
    const std::scoped_lock lock(mutex_);
    return last_error_;
}

Health::Operation::Operation(Health& health, std::uint64_t transferred_bytes) : health_(health) {
    health.check_online();
    if (transferred_bytes > 0) health.transferred_bytes_ += transferred_bytes;
    if (is_sampled(health.started_++) || !health.has_timing_) start_ = std::chrono::steady_clock::now();
}

Health::Operation::~Operation() {
    if (start_) {
        const auto elapsed = std::chrono::steady_clock::now() - *start_;
        const std::scoped_lock lock(health_.mutex_);
        health_.timed_total_ += elapsed;
        ++health_.timed_count_;
        health_.has_timing_ = true;
    }
    ++health_.finished_;
}

bool Health::is_in_operation() {
    if (is_forked()) return false;
    const std::uint64_t finished = finished_;  // first, so that it cannot overtake
    return started_ > finished;
}

Activity Health::recent_activity() {
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    const Activity totals{.operations = finished_, .failures = failures_, .transferred_bytes = transferred_bytes_};
    Activity recent{now - reported_at_, totals.operations - reported_.operations, totals.failures - reported_.failures,
                    totals.transferred_bytes - reported_.transferred_bytes};
    if (timed_count_ > 0) recent.mean_latency = timed_total_ / timed_count_;
    reported_ = totals;
    reported_at_ = now;
    timed_total_ = {};
    timed_count_ = 0;
    has_timing_ = false;
    return recent;
}

}  // namespace muster::runtime
