#include <algorithm>

#include "capi/figures.hpp"
#include "capi/pool_handles.hpp"

using namespace muster;
using namespace muster::capi;

namespace {

static_assert(MUSTER_WARMUP_THREAD == static_cast<int>(WarmupScope::thread));
static_assert(MUSTER_WARMUP_THREAD_AND_DEVICE == static_cast<int>(WarmupScope::thread_and_device));

ExternalDevice external_device_from(const muster_external_device& given) {
    ExternalDevice device{.key = not_null(given.key, "an external device's key"),
                          .activate = bound(given.activate, given.user),
                          .synchronize = bound(given.synchronize, given.user),
                          .trim = bound(given.trim, given.user),
                          .close = bound(given.close, given.user)};
    if (given.memory_used == nullptr) return device;
    device.memory_used = [probe = given.memory_used, user = given.user] {
        int64_t bytes = -1;
        throw_if(probe(user, &bytes));
        return bytes < 0 ? std::nullopt : std::optional<std::uint64_t>(bytes);
    };
    return device;
}

WarmupTask warmup_from(const muster_warmup& given) {
    require(given.scope >= MUSTER_WARMUP_DEVICE && given.scope <= MUSTER_WARMUP_THREAD_AND_DEVICE,
            "{} is not a warm-up scope", given.scope);
    const auto warm = [fn = not_null(given.fn, "a warm-up's function"), user = given.user](const std::string& device,
                                                                                           WarmupScope phase) {
        throw_if(fn(user, device.c_str(), static_cast<muster_warmup_scope>(phase)));
    };
    return {warm, static_cast<WarmupScope>(given.scope)};
}

PoolOptions options_from(const muster_pool_options* pointer) {
    PoolOptions options;
    if (pointer == nullptr) return options;
    const muster_pool_options& given = sized(pointer, "the options");
    if (given.devices != nullptr) options.devices.emplace_back(given.devices);
    for (const auto& device : elements(given.external_devices, given.external_device_count, "external_devices")) {
        options.devices.emplace_back(external_device_from(sized(&device, "an external device")));
    }
    for (const auto& entry : elements(given.workers, given.worker_entry_count, "workers")) {
        options.workers[not_null(entry.key, "a worker count's key")] = entry.count;
    }
    for (const auto& warmup : elements(given.warmups, given.warmup_count, "warmups")) {
        const char* name = not_null(sized(&warmup, "a warm-up").name, "a warm-up's name");
        require(options.warmups.emplace(name, warmup_from(warmup)).second, "there are two warm-ups named '{}'", name);
    }
    if (given.trim_every != 0) options.trim_every = given.trim_every;
    if (given.trim_debounce_seconds != 0) options.trim_debounce_seconds = std::max(given.trim_debounce_seconds, 0.0);
    options.trim_min_interval_seconds = given.trim_min_interval_seconds;
    options.pin_cpu_workers = given.pin_cpu_workers != 0;
    options.pin_accelerator_workers = given.pin_accelerator_workers != 0;
    return options;
}

}  // namespace

muster_error* muster_pool_create(const muster_pool_options* options, muster_pool** out) {
    return give(__func__, out, [&] { return new muster_pool(options_from(options)); });
}

muster_error* muster_pool_shutdown(muster_pool* pool, int wait, int cancel_queued) {
    return guard(__func__, [&] { pool_of(pool).shutdown(wait != 0, cancel_queued != 0); });
}

void muster_pool_free(muster_pool* pool) {
    if (pool == nullptr) return;
    // Tasks may still use the handle.
    muster_error_free(muster_pool_shutdown(pool, 1, 0));
    delete pool;
}

muster_error* muster_pool_wait(muster_pool* pool, const char* scope) {
    return guard(__func__, [&] { pool_of(pool).wait(scope_from(scope)); });
}

muster_error* muster_pool_lock(muster_pool* pool, const char* scope) {
    return guard(__func__, [&] { pool_of(pool).acquire(scope_from(scope), LockMode::exclusive); });
}

muster_error* muster_pool_unlock(muster_pool* pool, const char* scope) {
    return guard(__func__, [&] { pool_of(pool).release(scope_from(scope), LockMode::exclusive); });
}

muster_error* muster_pool_read_lock(muster_pool* pool, const char* scope) {
    return guard(__func__, [&] { pool_of(pool).acquire(scope_from(scope), LockMode::shared); });
}

muster_error* muster_pool_read_unlock(muster_pool* pool, const char* scope) {
    return guard(__func__, [&] { pool_of(pool).release(scope_from(scope), LockMode::shared); });
}

muster_error* muster_pool_pause_trimming(muster_pool* pool) {
    return guard(__func__, [&] {
        TrimPause pause = pool_of(pool).pause_trimming();
        const std::scoped_lock lock(pool->mutex);
        pool->pauses.push_back(std::move(pause));
    });
}

muster_error* muster_pool_resume_trimming(muster_pool* pool) {
    return guard(__func__, [&] {
        const std::scoped_lock lock(not_null(pool, "the pool")->mutex);
        if (pool->pauses.empty()) fail(ErrorCode::invalid_state, "trimming is not paused");
        pool->pauses.pop_back();
    });
}

muster_error* muster_pool_trim(muster_pool* pool) {
    return guard(__func__, [&] { pool_of(pool).trim(); });
}

muster_error* muster_pool_synchronize(muster_pool* pool) {
    return guard(__func__, [&] { pool_of(pool).synchronize(); });
}

muster_error* muster_pool_get_stats(muster_pool* pool, muster_pool_stats* out) {
    return give(__func__, out, [&] {
        const PoolSnapshot now = pool_of(pool).snapshot();
        const auto keys = static_cast<int>(now.keys.size());
        return muster_pool_stats{
            sized(out, "the output").size, keys, now.in_flight, now.completed, now.threshold, now.passes};
    });
}

muster_error* muster_pool_get_key_stats(muster_pool* pool, int index, muster_pool_key_stats* out) {
    return give(__func__, out, [&] {
        const PoolSnapshot now = pool_of(pool).snapshot();
        const PoolSnapshot::Key& key = choice(now.keys, index, "index");
        const PoolSnapshot::Key& lasting = pool->first_snapshot.keys[index];
        return muster_pool_key_stats{.size = sized(out, "the output").size,
                                     .key = lasting.key.c_str(),
                                     .type = lasting.type.c_str(),
                                     .index = key.index.value_or(-1),
                                     .workers = key.workers,
                                     .in_flight = key.in_flight,
                                     .completed = key.completed,
                                     .cancelled = key.cancelled,
                                     .until_trim = key.until_trim.value_or(-1),
                                     .trim_pending = std::ranges::count(now.pending, key.device) > 0 ? 1 : 0};
    });
}

muster_error* muster_pool_table(muster_pool* pool, char* text, size_t capacity, size_t* length) {
    return guard(__func__, [&] {
        const std::string table = to_string(pool_of(pool).snapshot());
        if (capacity > 0) copy_text(table, {not_null(text, "the text"), capacity});
        if (length != nullptr) *length = table.size();
    });
}
