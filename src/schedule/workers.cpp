#include "schedule/dispatch.hpp"

#include <map>
#include <memory>
#include <mutex>

#include "muster/pool.hpp"
#include "pool/own_device.hpp"
#include "runtime/device.hpp"
#include "sys/threads.hpp"

namespace muster::schedule {
namespace {

struct Pools {
    std::mutex mutex;
    std::map<const runtime::Device*, std::unique_ptr<DevicePool>> by_device;
};

/// Never destroyed, so that models may outlive `main`. A forked child has none of the threads, and starts afresh.
Pools& pools() {
    static Pools* const instance = [] {
        call_in_forked_children([] { std::construct_at(&pools()); });
        return new Pools;
    }();
    return *instance;
}

DevicePool& pool_of(runtime::Device& device) {
    const std::scoped_lock lock(pools().mutex);
    std::unique_ptr<DevicePool>& pool = pools().by_device[&device];
    if (!pool) {
        pool = std::make_unique<DevicePool>(PoolOptions{.devices = {pool::callbacks_of(device)},
                                                        .workers = {{device.info().key, workers_per_device}},
                                                        .trim_every = 0});
    }
    return *pool;
}

}  // namespace

void post_turn(runtime::Device& device, Turn turn) {
    static_cast<void>(pool_of(device).submit(device.info().key, [turn = std::move(turn)] { turn(nullptr); }));
}

}  // namespace muster::schedule
