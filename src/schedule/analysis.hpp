#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "graph/rows.hpp"
#include "schedule/batch.hpp"
#include "schedule/workload.hpp"

namespace muster::schedule {

/// What is known of a source for inputs of some types. Safe to call from any thread.
class Analysis {
public:
    /// The source must outlive it.
    Analysis(const graph::Source& source, std::vector<op::Type> inputs, std::optional<Rows> rows);

    const std::vector<op::Type>& inputs() const { return inputs_; }
    const std::optional<Rows>& rows() const { return rows_; }

    /// What the dispatcher shares out. A run without rows is one item.
    int64_t items() const { return rows_ ? rows_->items() : 1; }

    /// Of all the items together. It has at least one operation and one byte for each.
    const Workload& workload() const { return workload_; }

    /// The inputs of a run of so many items. A model with a fixed batch size runs only one at a time.
    std::vector<op::Type> inputs_for(int64_t items) const;

    /// Why several items must run whole, or a fixed batch size cannot be departed from. The first call makes the proof.
    const graph::Obstacle& obstacle() const;

    /// Where there is no obstacle: how many rows to run so that these get what they would in the whole batch.
    int64_t run_size(int64_t rows) const;

    /// How many more runs go straight to the host, because deliberating would take a large part of their time.
    mutable std::atomic<int> runs_on_the_host = 0;

private:
    const graph::Source& source_;
    std::vector<op::Type> inputs_;
    std::optional<Rows> rows_;
    Workload workload_;

    mutable std::mutex proving_;
    mutable std::optional<graph::RowProof> proof_;
    mutable std::optional<graph::Obstacle> obstacle_;
};

}  // namespace muster::schedule
