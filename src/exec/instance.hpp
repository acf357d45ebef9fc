#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "exec/replay.hpp"
#include "hal/native_graphs.hpp"
#include "ir/function.hpp"
#include "plan/dependencies.hpp"
#include "trace/recording.hpp"

namespace muster::exec {

/// What makes a program a graph: its record in the recorder, and its native form. Safe to call from any thread.
class Instance {
public:
    /// The program must outlive it.
    explicit Instance(const Program& program);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    ~Instance();

    std::uint32_t id() const { return record_->id; }

    void launch(hal::Queue& queue, std::span<const hal::Address> slots);

private:
    /// One callback, or all the commands between two.
    struct Stretch {
        Range commands;
        const ir::Callback* callback = nullptr;
        std::unique_ptr<hal::NativeGraph> native;
    };

    bool prepare_native(hal::Queue& queue, std::span<const hal::Address> slots, bool is_traced);
    std::shared_ptr<const trace::Legend> legend();

    const Program& program_;
    std::vector<plan::CommandGroup> groups_;
    std::vector<Stretch> stretches_;
    std::shared_ptr<const GraphRecord> record_;

    std::atomic<bool> was_launched_ = false;
    std::atomic<bool> is_instantiated_ = false;
    ForkSafeMutex preparing_{LockRank::compiling};  // guards instantiating, and the legend
    std::shared_ptr<const trace::Legend> legend_;
};

}  // namespace muster::exec
