#pragma once

#include "base/lru_cache.hpp"
#include "graph/segment.hpp"

namespace muster::graph {

/// Runs a source on inputs of any shape, planning for each new one and keeping the most recent plans. Those of the
/// latest run stay whatever their size, and through a trim, since they hold the weights. Safe to call from any thread.
class Executable {
public:
    Executable(Source source, runtime::Device& device, const op::PlanOptions& options);

    const Source& source() const { return source_; }

    /// Outputs are contiguous, in memory of their own.
    std::vector<StridedTensor> run(std::vector<StridedTensor> tensors);

    /// The first segment for such inputs, whose contents are not read.
    std::shared_ptr<const Segment> plan(const std::vector<StridedTensor>& inputs);

private:
    using Segments = std::vector<std::shared_ptr<const Segment>>;

    void keep(Segments segments);
    std::shared_ptr<const Segment> segment_after(const Segment& previous, Inputs tensors);

    Source source_;
    Segment start_;  // plans nothing, and leads to the first step

    ForkSafeMutex planning_{LockRank::planning};
    ConstantPool constants_;  // guarded by planning_
    SegmentPlanner planner_;  // likewise
    LruCache<Segment> segments_;

    ForkSafeMutex keeping_{LockRank::leaf};
    Segments latest_;
};

}  // namespace muster::graph
