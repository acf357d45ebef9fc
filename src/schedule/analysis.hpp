#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>
#include "ir/function.hpp"
#include "ir/row_proof.hpp"
#include "schedule/batch.hpp"

namespace muster::schedule {

/// What one run of a function asks of any device. The amounts are doubles, so that none can overflow.
struct Workload {
    double flops = 0;
    DType dtype = DType::f32;  ///< f64 if most of the work is
    int kernels = 0;
    double weight_bytes = 0;
    double working_bytes = 0;  ///< the most that inputs, intermediates and outputs take at once
    double output_bytes = 0;
};

/// Lowers the function without preparing a weight or a kernel. It counts the nodes up to the first that needs the
/// inputs' data, or that they do not suit.
Workload estimate(const ir::Function& function, std::span<const op::Type> inputs);

/// What is known of a function for inputs of some types. Safe to call from any thread.
class Analysis {
public:
    /// The function must outlive it.
    Analysis(const ir::Function& function, std::vector<op::Type> inputs, std::optional<Rows> rows);

    const std::vector<op::Type>& inputs() const { return inputs_; }
    const std::optional<Rows>& rows() const { return rows_; }

    /// What the dispatcher shares out. A run without rows is one item.
    int64_t items() const { return rows_ ? rows_->items() : 1; }

    /// Of all the items together. It has at least one operation and one byte for each.
    const Workload& workload() const { return workload_; }

    /// The inputs of a run of so many items. A model with a fixed batch size runs only one at a time.
    std::vector<op::Type> inputs_for(int64_t items) const;

    /// Why several items must run whole, or a fixed batch size cannot be departed from. The first call makes the proof.
    const ir::Obstacle& obstacle() const;

    /// Where there is no obstacle: how many rows to run so that these get what they would in the whole batch.
    int64_t run_size(int64_t rows) const;

    /// How many more runs go straight to the host, because deliberating would take a large part of their time.
    mutable std::atomic<int> runs_on_the_host = 0;

private:
    const ir::Function& function_;
    std::vector<op::Type> inputs_;
    std::optional<Rows> rows_;
    Workload workload_;

    mutable std::mutex proving_;
    mutable std::optional<ir::RowProof> proof_;
    mutable std::optional<ir::Obstacle> obstacle_;
};

}  // namespace muster::schedule
