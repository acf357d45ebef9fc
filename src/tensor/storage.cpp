#include "tensor/storage.hpp"

#include <algorithm>
#include <utility>

namespace muster {
namespace {

ForkSafeMutex& checks_mutex() {
    static auto* const mutex = new ForkSafeMutex(LockRank::leaf);
    return *mutex;
}

/// CUDA and HIP name their legacy and per-thread default streams by 1 and 2. Work on the null stream follows both.
bool is_a_default(void* stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 2; }

}  // namespace

Storage::~Storage() {
    try {
        if (arrival_) arrival_->wait();
        // Any other stream may have been destroyed by now, so its handle is of no use.
        if (sharing_ == Sharing::other_streams) device_.backend().finish_all();
        if (is_shared()) device_.queue().wait_for_stream(nullptr);
        if (is_shared() && release_) device_.release_later(std::exchange(release_, nullptr));
        if (release_ && !device_.is_host()) device_.queue().record()->wait();
    } catch (const Error&) {
        // A device that has failed no longer touches the memory.
    }
    if (release_) release_();
}

void Storage::set_pending_checks(PendingChecks checks) {
    if (checks.empty() && !has_checks_) return;
    const std::scoped_lock lock(checks_mutex());
    checks_.swap(checks);  // the old ones free their memory, and so go after the lock
    has_checks_ = !checks_.empty();
}

void Storage::add_pending_checks_to(PendingChecks& checks) const {
    if (!has_checks_) return;
    const std::scoped_lock lock(checks_mutex());
    for (const auto& check : checks_) {
        if (std::ranges::count(checks, check) == 0) checks.push_back(check);
    }
}

void Storage::before_reading() {
    if (is_shared()) device_.queue().wait_for_stream(nullptr);
    PendingChecks checks;
    add_pending_checks_to(checks);
    for (const auto& check : checks) check->make();
    set_pending_checks({});
}

void Storage::lend_to(void* stream) {
    hal::Queue& queue = device_.queue();
    const bool is_ours = stream == queue.native().queue;
    if (!is_ours) queue.hold_back_stream(stream);
    if (!is_ours && !is_a_default(stream)) sharing_ = Sharing::other_streams;
    Sharing none = Sharing::none;
    sharing_.compare_exchange_strong(none, Sharing::default_stream);
}

}  // namespace muster
