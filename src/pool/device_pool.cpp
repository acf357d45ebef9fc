// The public classes: names become numbers here, and the core does the rest.

#include <new>
#include <utility>

#include "base/error.hpp"
#include "pool/core.hpp"

namespace muster {

DeviceLock::DeviceLock(const std::shared_ptr<pool::Core>& core, std::string_view scope, LockMode mode, bool drain)
    : core_(core), devices_(core->roster().devices_in(scope)), mode_(mode), holder_(std::this_thread::get_id()) {
    core->acquire(devices_, mode, drain ? core->roster().lanes_in(scope) : std::vector<int>());
}

DeviceLock::~DeviceLock() {
    // It fails only where DevicePool::release has let go of these already.
    if (core_) pool::attempt([&] { core_->release(devices_, mode_, holder_); });
}

void DeviceLock::unlock() {
    if (!core_ || holder_ != std::this_thread::get_id()) {
        fail(ErrorCode::invalid_state, "cannot release the lock: this thread does not hold it");
    }
    std::exchange(core_, nullptr)->release(devices_, mode_, holder_);
}

TrimPause::TrimPause(std::shared_ptr<pool::Core> core) : core_(std::move(core)) { core_->pause_trimming(); }

TrimPause::~TrimPause() {
    if (core_) core_->resume_trimming();
}

DevicePool::DevicePool(PoolOptions options) try : core_(pool::Core::start(std::move(options))) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("DevicePool");
}
DevicePool::DevicePool(std::shared_ptr<pool::Core> core) : core_(std::move(core)) {}

DevicePool::~DevicePool() {
    if (core_->is_inherited()) {
        // Its threads can be neither joined nor detached here, so it must never be destroyed.
        new (std::nothrow) std::shared_ptr<pool::Core>(std::move(core_));
        return;
    }
    pool::attempt([&] { core_->shutdown(!detached_, false); });
    core_->detach_threads();
}

void DevicePool::enqueue(const PoolTarget& target, std::shared_ptr<PoolTask> task, TaskOptions options) try {
    core_->submit(core_->roster().lane_of(target.name), std::move(task), std::move(options));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("DevicePool::submit");
}

const std::string& DevicePool::resolve(const PoolTarget& target) const {
    return core_->roster().lanes()[core_->roster().lane_of(target.name)].key;
}

std::vector<std::string> DevicePool::keys(std::string_view scope) const {
    std::vector<std::string> found;
    for (const int lane : core_->roster().lanes_in(scope)) found.push_back(core_->roster().lanes()[lane].key);
    return found;
}

void DevicePool::wait(std::string_view scope) { core_->drain(core_->roster().lanes_in(scope), std::nullopt); }

bool DevicePool::wait_for(double seconds, std::string_view scope) {
    return core_->drain(core_->roster().lanes_in(scope), seconds);
}

DeviceLock DevicePool::lock(std::string_view scope) { return {core_, scope, LockMode::exclusive, false}; }
DeviceLock DevicePool::read_lock(std::string_view scope) { return {core_, scope, LockMode::shared, false}; }
DeviceLock DevicePool::wait_and_lock(std::string_view scope) { return {core_, scope, LockMode::exclusive, true}; }

void DevicePool::acquire(std::string_view scope, LockMode mode) {
    core_->acquire(core_->roster().devices_in(scope), mode);
}

void DevicePool::release(std::string_view scope, LockMode mode) {
    core_->release(core_->roster().devices_in(scope), mode, std::this_thread::get_id());
}

TrimPause DevicePool::pause_trimming() { return TrimPause(core_); }
void DevicePool::trim() { core_->trim_all(); }
void DevicePool::synchronize() { core_->synchronize_all(); }
PoolSnapshot DevicePool::snapshot() const { return core_->snapshot(); }

PoolStats DevicePool::stats() const {
    const PoolSnapshot now = snapshot();
    PoolStats result{.total = now.completed, .threshold = now.threshold};
    for (const PoolSnapshot::Key& key : now.keys) result.per_device[key.key] = key.completed;
    return result;
}

void DevicePool::shutdown(bool wait, bool cancel_queued) { core_->shutdown(wait, cancel_queued); }

void DevicePool::detach() {
    detached_ = true;
    shutdown(false);
}

}  // namespace muster
