#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "drivers/cuda_like/context.hpp"
#include "drivers/cuda_like/graphs/ledger.hpp"
#include "trace/collector.hpp"

namespace muster::cuda_like {

/// Muster as CUPTI's subscriber, of which a process can have one. It is that only while the recorder is armed, or from
/// the first timed launch to the end of the last window, so that other profilers work at other times.
class Profiler final : public trace::Collector {
public:
    /// The first call makes the process's profiler and adds it to the tracer, which loads nothing.
    static void install(std::shared_ptr<const Vendor> vendor);
    static Profiler& instance();

    /// Whether launches can be timed now. If not, a note in the trace says why.
    bool can_time();

    /// For the executable that this thread has just instantiated, after `can_time`: the command of each of its nodes.
    NodeNumbers number_commands(ExecutableHandle executable, std::span<const std::vector<NodeHandle>> nodes) const;

    /// Such numbers hold only for as long as this stays the same.
    int finalizations() const { return finalizations_; }

    /// The graph that `launch` launches on this thread is reported as `timed` says.
    void time(const std::shared_ptr<Context>& context, const TimedLaunch& timed, FunctionRef<void()> launch);

    void start() noexcept override;
    void flush() noexcept override;
    void stop() noexcept override;
    std::string arm() noexcept override;
    void disarm() noexcept override;

private:
    explicit Profiler(std::shared_ptr<const Vendor> vendor) : vendor_(std::move(vendor)) {}

    // These need `control_`. The first two give the reason if they fail.
    std::string subscribe();
    std::string start_recording();
    void unsubscribe();

    // In callbacks.cpp.
    bool finalize();  // false if CUPTI is still attached
    static void on_event(void* profiler, int domain, std::uint32_t id, const void* data) noexcept;
    static void on_buffer_wanted(std::uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept;
    static void on_buffer_filled(ContextHandle context, std::uint32_t stream, std::uint8_t* buffer, size_t,
                                 size_t valid_bytes) noexcept;
    Result enable_callbacks();
    void on_resource(std::uint32_t id, const cupti::Resource& resource);
    void on_launch(const cupti::DriverCall& call);
    void on_instantiation(const cupti::DriverCall& call);
    void on_destruction(ExecutableHandle executable);
    std::uint32_t id_of_new(ExecutableHandle executable) const;

    std::shared_ptr<const Vendor> vendor_;
    Ledger ledger_;

    std::mutex control_;  // held while CUPTI is told what to do, and so never taken in its callbacks
    cupti::Api cupti_;
    cupti::Subscriber subscriber_ = nullptr;
    bool is_window_open_ = false;
    std::string refusal_;  // in this window
    std::atomic<bool> is_armed_ = false;
    std::atomic<bool> is_recording_ = false;
    std::atomic<std::int64_t> clock_offset_ = 0;
    std::atomic<int> finalizations_ = 0;

    std::mutex contexts_mutex_;  // where there has been work to wait for
    std::vector<std::weak_ptr<Context>> own_contexts_;
    std::vector<ContextHandle> foreign_contexts_;
};

}  // namespace muster::cuda_like
