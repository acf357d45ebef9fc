#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "drivers/cuda_like/graphs/cupti.hpp"
#include "hal/native_graphs.hpp"

namespace muster::cuda_like {

/// From the ids that an executable's nodes have in CUPTI's records to the numbers by which the trace knows them.
struct NodeNumbers {
    std::unordered_map<std::uint64_t, std::uint32_t> by_id;
    size_t nodes = 0;
};

struct TimedLaunch {
    hal::LaunchTag tag;
    std::string device;
    std::shared_ptr<const NodeNumbers> commands;
};

/// Turns CUPTI's records into spans, by knowing whose each launch and graph is. It never calls a vendor's library, so
/// it may be called from any of their callbacks.
class Ledger {
public:
    void add_launch(std::uint32_t correlation, const TimedLaunch& launch);
    void add_foreign_graph(ExecutableHandle executable, std::uint32_t id, NodeNumbers nodes);

    /// Gives its id if it is another library's. While records are being made, some of its own may be yet to come.
    std::optional<std::uint32_t> remove_graph(ExecutableHandle executable, bool expects_records);

    bool is_foreign(ExecutableHandle executable);

    /// `clock_offset` is what makes steady time of CUPTI's.
    void report(const cupti::Record& record, std::int64_t clock_offset);

    /// Once the last record has come.
    void forget_launches();
    void forget_foreign_graphs();

private:
    struct Outstanding {
        TimedLaunch launch;
        size_t records;
    };

    std::mutex mutex_;
    std::unordered_map<std::uint32_t, Outstanding> launches_;  // by CUPTI's correlation id
    std::unordered_map<ExecutableHandle, std::uint32_t> foreign_ids_;
    std::unordered_map<std::uint32_t, NodeNumbers> foreign_nodes_;
    std::vector<std::uint32_t> destroyed_;
};

}  // namespace muster::cuda_like
