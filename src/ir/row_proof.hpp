#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/lru_cache.hpp"
#include "ir/constant.hpp"
#include "ir/function.hpp"

namespace muster::ir {

/// Why a batch must run whole.
struct Obstacle {
    std::string reason;  ///< names the node: "Softmax 'norm' mixes the rows of the batch". Empty if there is none
    bool is_undecided = false;  ///< the rows may be independent, but that depends on data or takes too long to show

    explicit operator bool() const { return !reason.empty(); }
};

/// Proves that a function computes row r of each output from row r of the batched inputs and the whole of the others,
/// and every row in the same way. Rows lie along the first axis of inputs and outputs.
///
/// Nodes see the batch size and may do anything with it, so no size vouches for another: ask `obstacle_to` for each
/// size of chunk. That lowers the function once, which is quicker than planning it. Safe to call from any thread.
class RowProof {
public:
    /// `inputs` are the types of the whole batch, or of one run if the model fixes its size. Those marked in
    /// `is_batched` have equally many rows, at least one. The function must outlive the proof. Inputs that do not suit
    /// the function make an obstacle, not an error.
    RowProof(const Function& function, std::vector<op::Type> inputs, std::vector<bool> is_batched,
             const Evaluator& evaluator);
    RowProof(const RowProof&) = delete;
    RowProof& operator=(const RowProof&) = delete;
    ~RowProof();

    /// What keeps the rows of these very inputs from being independent. For a fixed batch size there is no more to ask:
    /// any row may take any place in a run, beside any filler.
    const Obstacle& obstacle() const;

    /// What keeps a run of this many rows from giving what they get in the whole batch. Some models allow any size
    /// but 1.
    Obstacle obstacle_to(int64_t rows) const;

    /// The outputs' types for one row, so with a first axis of 1. Empty if there is an obstacle.
    const std::vector<op::Type>& row_outputs() const;

private:
    struct Derivation;

    const Function& function_;
    std::vector<op::Type> inputs_;
    std::vector<bool> is_batched_;
    const Evaluator& evaluator_;
    std::unique_ptr<const Derivation> whole_;
    mutable LruCache<Obstacle> verdicts_;
};

}  // namespace muster::ir
