#pragma once

#include <memory>
#include <span>
#include <string>
#include "exec/replay.hpp"
#include "ir/function.hpp"
#include "runtime/device.hpp"
#include "trace/recording.hpp"

namespace muster::exec {

/// One replay or eager call in a profiling window: a span of the calling thread, and the device's spans that it led to.
/// Commands are numbered as in the legend.
class TimedLaunch {
public:
    TimedLaunch(runtime::Device& device, hal::Queue& queue, std::string name,
                std::shared_ptr<const trace::Legend> legend);
    TimedLaunch(const TimedLaunch&) = delete;
    TimedLaunch& operator=(const TimedLaunch&) = delete;
    ~TimedLaunch();

    std::uint64_t correlation() const { return call_.correlation; }

    /// Submits the commands one by one, between events. Their spans are added once those have been reached.
    void submit(std::span<const hal::Command> commands, int64_t first_number, std::span<const hal::Address> slots);

    void run(const ir::Callback& callback, int64_t number);

private:
    trace::DeviceSpan span_of(int64_t number) const;

    runtime::Device& device_;
    hal::Queue& queue_;
    trace::HostSpan call_;
};

/// What to call a program's command: the ops or nodes that it came from.
std::string title_of(const Program& program, int64_t command);

/// For consecutive commands that have one origin.
trace::Label label_of(const Program& program, Range commands);

}  // namespace muster::exec
