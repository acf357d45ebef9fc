#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "schedule/replica.hpp"

namespace muster::schedule {

/// Where the rows of a run lie: along the first axis of some inputs, and of every output.
struct Rows {
    int64_t count = 0;
    std::vector<bool> is_batched;  ///< per input
    std::optional<int64_t> fixed;  ///< the model takes this many at a time

    /// The dispatcher's item is a row, or else one run of the fixed size.
    int64_t per_item() const { return fixed.value_or(1); }
    int64_t items() const { return ceil_div(count, per_item()); }
    bool is_resized() const { return fixed && *fixed != count; }
};

/// Cuts inputs into chunks, and puts the chunks' outputs in order. Safe to call from any thread.
class Batch {
public:
    /// Both must outlive it.
    Batch(const Tensors& inputs, const Rows& rows) : inputs_(inputs), rows_(rows) {}

    /// The inputs for a run of `size` rows that begins with these. Copies of the last fill it up, because any other
    /// filler might be a bad index.
    Tensors cut(Range rows, int64_t size) const;

    /// Takes the outputs of that run.
    void deliver(Range rows, int64_t size, const Tensors& outputs);

    /// On the host, and whole once every row has been delivered.
    const Tensors& outputs() const { return outputs_; }

private:
    const Tensors& inputs_;
    const Rows& rows_;
    std::mutex mutex_;
    Tensors outputs_;  // made by the first delivery, under the mutex
};

}  // namespace muster::schedule
