#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace muster {

/// A device that another library drives. Any callback may be empty, and reports failure by throwing.
struct ExternalDevice {
    /// "family" or "family:index". Every family but "cpu" is an accelerator.
    std::string key;

    /// Makes the device current. Each worker calls it before its first task; if it throws, all that worker's tasks
    /// fail.
    std::function<void()> activate;
    std::function<void()> synchronize;

    /// Returns cached memory. A sweep calls it under the exclusive lock, on a thread that has not activated the
    /// device; `map` calls it on the worker that ran out of memory.
    std::function<void()> trim;

    /// Bytes in use, for the log of a sweep. Once it has thrown it is not asked again.
    std::function<std::optional<std::uint64_t>()> memory_used;

    /// Frees whatever `memory_used` needed. It is called once, when the pool's last thread ends.
    std::function<void()> close;

    /// Activates before every task, so that one which switches devices does not affect the next.
    bool activate_each_task = false;
};

enum class WarmupScope : std::uint8_t {
    device,             ///< once per physical device
    thread,             ///< once per worker
    thread_and_device,  ///< both, the device first
};

/// Preparation that a worker runs before its first task. If it throws, every task that needs it gets that error.
struct WarmupTask {
    /// `device` is the key of the physical device, and `phase` is WarmupScope::device or WarmupScope::thread.
    std::function<void(const std::string& device, WarmupScope phase)> fn;
    WarmupScope scope = WarmupScope::device;
};

/// For bindings to a language that has its own threads, interpreter lock or signals.
struct ThreadHooks {
    /// Runs `body` on a new thread, which the caller of the pool's constructor joins.
    std::function<void(const std::string& name, std::function<void()> body)> start;

    /// Called by one of the pool's threads before it idles. It must not throw.
    std::function<void()> rest;

    /// Called every 50 ms by a thread that is blocked in the pool. What it throws ends that call.
    std::function<void()> poll;
};

struct PoolOptions {
    /// Keys of Muster's devices, and external ones. Empty means every discovered device. Of equal keys the first
    /// counts.
    std::vector<std::variant<std::string, ExternalDevice>> devices;

    /// Worker counts by key ("cuda:0", "cpu") or family ("cuda:per"); 1 where neither is given.
    /// An entry "name:parent", such as "loader:cpu", makes an alias: more workers with a queue of their own.
    std::map<std::string, int> workers;

    /// Looked up by family, then alias name, then "default", in any letter case.
    std::map<std::string, WarmupTask> warmups;

    /// So many completions on one accelerator start a sweep, which trims them all. Zero or less means never.
    std::int64_t trim_every = 50;
    double trim_debounce_seconds = 0.02;     ///< from the first trigger to the sweep
    double trim_min_interval_seconds = 0.0;  ///< from one sweep to the next

    bool pin_cpu_workers = false;
    bool pin_accelerator_workers = false;

    ThreadHooks hooks;
};

}  // namespace muster
