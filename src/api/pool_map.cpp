// DevicePool::map: the dispatcher's turns run as ordinary tasks.

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "pool/core.hpp"
#include "schedule/budget.hpp"
#include "schedule/dispatch.hpp"

namespace muster {
namespace {

// With this many items for each device, none goes without.
constexpr int64_t items_worth_sharing = 4;

class TurnTask final : public PoolTask {
public:
    TurnTask(schedule::Turn turn, const ThreadHooks& hooks) : turn_(std::move(turn)), hooks_(hooks) {}

private:
    void run() override { take(nullptr); }

    /// It has not run if it was cancelled, or if its worker failed to prepare.
    void announce() noexcept override {
        if (turn_) take(take_error());
    }

    void take(std::exception_ptr refusal) {
        // The dispatcher has a lock of its own, which must not be waited for while holding an interpreter's.
        if (hooks_.rest) hooks_.rest();
        std::exchange(turn_, nullptr)(std::move(refusal));
    }

    schedule::Turn turn_;
    const ThreadHooks& hooks_;
};

/// The turns that have been submitted and may not have ended.
class Turns {
public:
    void add(std::shared_ptr<PoolTask> task) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(tasks_, [](const auto& earlier) { return earlier->done(); });
        tasks_.push_back(std::move(task));
    }

    std::shared_ptr<PoolTask> take() {
        const std::scoped_lock lock(mutex_);
        if (tasks_.empty()) return nullptr;
        const auto oldest = tasks_.front();
        tasks_.erase(tasks_.begin());
        return oldest;
    }

private:
    std::mutex mutex_;
    std::vector<std::shared_ptr<PoolTask>> tasks_;
};

/// The most items that the device can hold at once. Nothing is known of an external one.
int64_t capacity_of(const pool::PhysicalDevice& device, const MapOptions& options) {
    const auto budget = device.own != nullptr ? schedule::budget_bytes(*device.own) : std::nullopt;
    return budget ? schedule::capacity(*budget, options.fixed_bytes, options.item_bytes) : INT64_MAX;
}

}  // namespace

void DevicePool::for_each_range(int64_t items, const std::function<void(const std::string&, ItemRange)>& fn,
                                const MapOptions& options) {
    require(items >= 0, "cannot map over {} items", items);
    require(options.item_bytes > 0, "item_bytes must be at least 1");
    const pool::Roster& roster = core_->roster();
    const std::vector<int> scope = roster.devices_in(options.scope);
    require(!scope.empty(), "cannot map over a scope with no device");
    const bool is_needed = core_->needs_this_thread();
    if (items == 0) return;

    schedule::Job job{.items = {0, items}};
    std::vector<const ExternalDevice*> devices;
    for (const int index : scope) {
        const pool::PhysicalDevice& device = roster.devices()[index];
        const int64_t room = capacity_of(device, options);
        if (room == 0) continue;
        const int workers = static_cast<int>(std::min<int64_t>(roster.lanes()[index].workers, room));
        const bool is_large = items >= items_worth_sharing * std::ssize(scope);
        job.participants.push_back({.key = device.key(),
                                    .capacity = room / workers,
                                    .workers = workers,
                                    .role = is_large ? schedule::Role::guaranteed : schedule::Role::optional});
        devices.push_back(&device.callbacks);
    }
    if (devices.empty()) {
        fail(ErrorCode::out_of_memory, "no device has room for {} fixed bytes and one item of {}", options.fixed_bytes,
             options.item_bytes);
    }

    Turns turns;
    const ThreadHooks& hooks = core_->hooks();
    schedule::Callbacks callbacks;
    callbacks.post = [&](size_t device, schedule::Turn turn) {
        const auto task = std::make_shared<TurnTask>(std::move(turn), hooks);
        enqueue(devices[device]->key, task);
        turns.add(task);
    };
    callbacks.run = [&](size_t device, Range range) { fn(devices[device]->key, {range.begin, range.end}); };
    callbacks.trim = [&](size_t device) {
        if (devices[device]->trim) pool::attempt(devices[device]->trim);
    };
    std::shared_ptr<PoolTask> awaited;
    callbacks.while_waiting = [&] {
        if (hooks.poll) hooks.poll();
        // A worker or the holder of a lock must wait where the pool can see it, to help out or to learn of a deadlock.
        while (is_needed && (awaited = turns.take())) awaited->wait();
    };

    const schedule::Outcome outcome = schedule::dispatch(std::move(job), callbacks);
    if (awaited) awaited->cancel();
    while (const auto spare = turns.take()) spare->cancel();
    for (const std::string& note : outcome.notes) log(LogLevel::warning, note);
    if (outcome.error) std::rethrow_exception(outcome.error);
}

}  // namespace muster
