#include "schedule/analysis.hpp"

#include <algorithm>

#include "exec/eager.hpp"

namespace muster::schedule {

Analysis::Analysis(const ir::Function& function, std::vector<op::Type> inputs, std::optional<Rows> rows)
    : function_(function),
      inputs_(std::move(inputs)),
      rows_(std::move(rows)),
      workload_(estimate(function, inputs_for(items()))) {
    const auto count = static_cast<double>(items());
    const double runs = rows_ && rows_->fixed ? count : 1;
    workload_.flops = std::max(workload_.flops * runs, count);
    workload_.working_bytes = std::max(workload_.working_bytes * runs, count);
    workload_.output_bytes *= runs;
}

std::vector<op::Type> Analysis::inputs_for(int64_t items) const {
    std::vector<op::Type> types = inputs_;
    for (size_t i = 0; rows_ && i < types.size(); ++i) {
        if (rows_->is_batched[i]) types[i].shape[0] = rows_->fixed.value_or(items);
    }
    return types;
}

const ir::Obstacle& Analysis::obstacle() const {
    const std::scoped_lock lock(proving_);
    if (obstacle_) return *obstacle_;
    if (!rows_) return obstacle_.emplace("no input has a batch axis");

    ir::Obstacle found =
        proof_.emplace(function_, inputs_for(items()), rows_->is_batched, exec::evaluator()).obstacle();
    // Rows that run one at a time cannot meet, so there it is enough that nothing speaks against it.
    if (rows_->fixed == 1 && found.is_undecided) found = {};
    // Some models cannot take a single row, which is then run as two.
    if (!found && !rows_->fixed) found = proof_->obstacle_to(rows_->count > 2 ? 2 : 1);
    return obstacle_.emplace(std::move(found));
}

int64_t Analysis::run_size(int64_t rows) const {
    const Rows& all = rows_.value();
    if (all.fixed) return *all.fixed;
    for (const int64_t size : {rows, rows + 1}) {
        if (size < all.count && !proof_.value().obstacle_to(size)) return size;
    }
    return all.count;
}

}  // namespace muster::schedule
