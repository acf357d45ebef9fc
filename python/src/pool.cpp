#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <vector>

#include "convert.hpp"
#include "pool_parts.hpp"

namespace muster::python {
namespace {

// Both context managers are native so that no KeyboardInterrupt can come between taking something and the `with` block
// that gives it back.

struct PoolLock {
    nb::object owner;
    std::string scope;
    LockMode mode;
    bool drains;

    DevicePool& pool() const { return nb::cast<NativePool&>(owner).pool; }

    void acquire() const {
        DevicePool& devices = pool();
        const Unlocked guard;
        if (drains) devices.wait(scope);
        devices.acquire(scope, mode);
    }
    void release() const { pool().release(scope, mode); }
};

struct PoolPause {
    nb::object owner;
    std::vector<TrimPause> pauses;

    explicit PoolPause(nb::object pool) : owner(std::move(pool)) {}
    PoolPause(PoolPause&&) = default;
};

nb::dict snapshot_of(const NativePool& self) {
    const PoolSnapshot snapshot = self.pool.snapshot();
    nb::dict keys;
    for (const PoolSnapshot::Key& key : snapshot.keys) {
        nb::dict entry;
        entry["type"] = key.type;
        entry["index"] = key.index;
        entry["device"] = key.device;
        entry["workers"] = key.workers;
        entry["in_flight"] = key.in_flight;
        entry["completed"] = key.completed;
        entry["cancelled"] = key.cancelled;
        entry["until_trim"] = key.until_trim;
        keys[to_python(key.key)] = entry;
    }
    nb::dict result;
    result["keys"] = keys;
    result["in_flight"] = snapshot.in_flight;
    result["completed"] = snapshot.completed;
    result["threshold"] = snapshot.threshold;
    result["passes"] = snapshot.passes;
    result["pending"] = snapshot.pending;
    result["last_sweep"] = snapshot.last_sweep.empty() ? nb::none() : nb::object(printable(snapshot.last_sweep));
    return result;
}

nb::object decorate(nb::handle manager, nb::handle fn) {
    return nb::module_::import_("muster._pool").attr("called_within")(manager, fn);
}

void bind_context_managers(nb::module_& module) {
    nb::class_<PoolLock>(module, "DeviceLock", "The locks of some devices, for a `with` statement or as a decorator.")
        .def("__call__", decorate, "fn"_a)
        .def("acquire", &PoolLock::acquire)
        .def("release", &PoolLock::release, "Fails unless this thread holds them.")
        .def("__enter__",
             [](nb::handle_t<PoolLock> self) {
                 nb::cast<const PoolLock&>(self).acquire();
                 return nb::borrow(self);
             })
        .def("__exit__", [](const PoolLock& self, const nb::args&) { self.release(); });

    nb::class_<PoolPause>(module, "TrimPause", "Defers sweeps, in a `with` statement or as a decorator.")
        .def("__call__", decorate, "fn"_a)
        .def(
            "__enter__",
            [](PoolPause& self) { self.pauses.push_back(nb::cast<NativePool&>(self.owner).pool.pause_trimming()); },
            nb::lock_self())
        .def(
            "__exit__",
            [](PoolPause& self, const nb::args&) {
                if (self.pauses.empty()) throw Error(ErrorCode::invalid_state, "trimming is not paused");
                self.pauses.pop_back();
            },
            nb::lock_self());
}

}  // namespace

void bind_pool(nb::module_& module) {
    bind_context_managers(module);
    const nb::call_guard<Unlocked> blocks;
    nb::class_<NativePool> pool(module, "NativePool");
    pool.def(
            "__init__",
            [](NativePool* self, const nb::dict& settings) {
                PoolOptions options = as_pool_options(settings);
                unlocked([&] { new (self) NativePool(std::move(options)); });
            },
            "settings"_a)
        .def(
            "resolve", [](const NativePool& self, const std::string& target) { return self.pool.resolve(target); },
            "target"_a)
        .def(
            "wait",
            [](NativePool& self, const std::string& scope, std::optional<double> seconds) {
                if (seconds) return self.pool.wait_for(*seconds, scope);
                self.pool.wait(scope);
                return true;
            },
            "scope"_a, "seconds"_a.none(), blocks)
        .def(
            "lock",
            [](nb::handle_t<NativePool> self, const std::string& scope, bool shared, bool drains) {
                nb::cast<const NativePool&>(self).pool.keys(scope);  // a bad scope is refused here, not on entry
                return PoolLock{nb::borrow(self), scope, shared ? LockMode::shared : LockMode::exclusive, drains};
            },
            "scope"_a, "shared"_a, "drains"_a)
        .def("pause", [](nb::handle_t<NativePool> self) { return PoolPause(nb::borrow(self)); })
        .def(
            "trim", [](NativePool& self) { self.pool.trim(); }, blocks)
        .def(
            "synchronize", [](NativePool& self) { self.pool.synchronize(); }, blocks)
        .def("snapshot", snapshot_of)
        .def("table", [](const NativePool& self) { return to_string(self.pool.snapshot()); })
        .def(
            "shutdown", [](NativePool& self, bool wait, bool cancel) { self.pool.shutdown(wait, cancel); }, "wait"_a,
            "cancel"_a, blocks);
    bind_pool_tasks(module, pool);
}

}  // namespace muster::python
