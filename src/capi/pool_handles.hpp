#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "capi/boundary.hpp"
#include "muster/c/pool.h"
#include "muster/pool.hpp"

struct muster_pool {
    explicit muster_pool(muster::PoolOptions options) : pool(std::move(options)), first_snapshot(pool.snapshot()) {}

    muster::DevicePool pool;
    const muster::PoolSnapshot first_snapshot;  // owns the texts that are handed out
    std::mutex mutex;
    std::vector<muster::TrimPause> pauses;
};

namespace muster::capi {

inline DevicePool& pool_of(muster_pool* handle) { return not_null(handle, "the pool")->pool; }

inline const char* scope_from(const char* scope) { return scope != nullptr ? scope : "all"; }

/// Empty for a null callback.
inline std::function<void()> bound(muster_callback callback, void* user) {
    if (callback == nullptr) return nullptr;
    return [=] { throw_if(callback(user)); };
}

}  // namespace muster::capi
