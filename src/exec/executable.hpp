#pragma once

#include <unordered_map>

#include "base/lru_cache.hpp"
#include "exec/instance.hpp"
#include "exec/replay.hpp"
#include "plan/segment.hpp"

namespace muster::exec {

/// A segment that is ready to be launched.
struct Plan {
    plan::Segment segment;
    std::string key;

    /// Null between interpreted nodes with no work. It is last, because it must not outlive the commands.
    std::unique_ptr<Instance> instance;
};

/// What a run uses in place of new memory.
struct Bindings {
    /// For the first outputs. One that has storage takes its output if it can be written directly, and is then
    /// returned. None may overlap an input.
    std::span<const StridedTensor> destinations;

    Arena* arena = nullptr;

    /// Whether a tensor of an output may stay in memory that others hold too, and so need not be copied.
    std::function<bool(size_t output, const StridedTensor&)> may_share;

    /// Whether an input may be updated in place although others hold it too.
    std::function<bool(const StridedTensor&)> may_update;

    int64_t* plans_made = nullptr;  ///< is counted up
    bool defers_faults = false;     ///< see ReplayOptions
};

/// Runs a function on inputs of any shape, planning its segments for each new one and keeping the most recent plans.
/// The latest for each segment stays whatever its size, and through a trim, since it holds the weights. Safe to call
/// from any thread.
class Executable {
public:
    Executable(std::shared_ptr<const ir::Function> function, runtime::Device& device, const op::PlanOptions& options);
    Executable(ir::Function function, runtime::Device& device, const op::PlanOptions& options);

    /// Another function of the same weights, which both then share. It can update its inputs in place.
    Executable(std::shared_ptr<const ir::Function> function, const Executable& sibling);

    const ir::Function& function() const { return *function_; }
    runtime::Device& device() const { return weights_->target.device; }

    /// For it and its siblings, before any of them runs.
    void cache_weights_in(std::shared_ptr<ir::WeightCache> cache) {
        weights_->target.constants.cache_in(std::move(cache));
    }

    /// Tensors are on the device. Those returned are contiguous, in memory of their own.
    ir::Objects call(ir::Objects inputs, const Bindings& bindings = {});

    /// The same for a function of tensors alone.
    std::vector<StridedTensor> run(std::vector<StridedTensor> inputs, const Bindings& bindings = {});

    /// The first segment for such inputs, whose contents are not used; null if even that needs them.
    std::shared_ptr<const Plan> plan(const std::vector<StridedTensor>& inputs);

private:
    friend class Interpreter;

    struct Weights {
        Weights(runtime::Device& device, const op::PlanOptions& options);

        ForkSafeMutex planning{LockRank::planning};
        plan::Target target;  // its constants are guarded by `planning`
    };

    /// The function, or one of its descendants.
    struct Routine {
        const ir::Function& function;
        plan::SegmentPlanner planner;                                    // guarded by `planning`
        std::unordered_map<size_t, std::shared_ptr<const Plan>> latest;  // by first node; guarded by keeping_
        std::shared_ptr<plan::Folded> truth;                             // the condition that a loop's body gets
    };

    Routine& add_routine(const ir::Function& function, plan::Role role);
    std::shared_ptr<const Plan> plan_at(Routine& routine, size_t start, const plan::Frame& frame, bool may_read,
                                        int64_t* plans_made = nullptr);
    std::shared_ptr<const Plan> packed_plan(Routine& routine, size_t start, const plan::Frame& frame,
                                            const Plan& padded, int64_t most_tokens);
    std::shared_ptr<const Plan> latest_at(Routine& routine, size_t start);
    std::shared_ptr<const Plan> keep(Routine& routine, size_t start, std::shared_ptr<const Plan> plan);

    const StridedTensor& tensor_of(plan::Folded& folded);
    int64_t integer_of(plan::Folded& folded);

    std::shared_ptr<const ir::Function> function_;

    std::shared_ptr<Weights> weights_;
    LruCache<Plan> plans_;

    ForkSafeMutex keeping_{LockRank::leaf};
    std::unordered_map<const ir::Function*, Routine> routines_;
    Routine& main_;
};

}  // namespace muster::exec
