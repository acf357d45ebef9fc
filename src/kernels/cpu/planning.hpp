#pragma once

// What the kernels' planners share.

#include <initializer_list>
#include "base/layout.hpp"
#include "drivers/cpu/host_kernel.hpp"
#include "kernels/cpu/planners.hpp"
#include "kernels/cpu/simd/functions.hpp"
#include "muster/dtype.hpp"
#include "parallel/compute_pool.hpp"

namespace muster::cpu {

using op::Operand;
using op::Operands;
using op::Planner;

struct Request;

/// Declares the planner of each primitive that is no view. One that is not defined anywhere fails to link.
template <class T>
struct HasPlanner {
    friend Operand plan(const Request& request, const T& primitive);
};

/// A primitive's inputs and result type, and where its commands go.
struct Request : op::ForEachPrimitive<HasPlanner> {
    Planner& planner;
    Operands inputs;
    const op::Type& result;
    bool is_intermediate = false;  ///< it is only a stage of the primitive that is being planned

    int threads() const { return planner.options().threads; }
    Operand allocate_result(const Shape& order) const {
        return planner.allocate(result.dtype, Layout::in_order(result.shape, order));
    }
    Operand allocate_result() const { return planner.allocate(result.dtype, Layout::contiguous(result.shape)); }
};

void launch(Planner& planner, const char* name, std::initializer_list<Operand> reads,
            std::initializer_list<Operand> writes, HostFunction function);

/// The operand in a dense layout with this order of axes: itself if it is so already, otherwise a copy.
Operand in_order(Planner& planner, const Operand& operand, const Shape& order);
Operand contiguous(Planner& planner, const Operand& operand);
Operand channels_last(Planner& planner, const Operand& operand);

/// The operand with its last axis contiguous, whatever the others are.
Operand with_contiguous_rows(Planner& planner, const Operand& operand);

/// A dense tensor seen as [outer, size, inner] around one axis.
struct AroundAxis {
    AroundAxis(const Shape& shape, const Shape& order, int axis);

    int64_t outer = 1;
    int64_t size;
    int64_t inner = 1;
};

/// Working memory for each lane of a loop.
struct Scratch {
    Scratch(Planner& planner, DType dtype, int64_t elements, int64_t tasks);

    Operand operand;
    int64_t stride;  ///< in elements, from one lane's part to the next
};

/// Cuts a loop over `items` into ranges that are worth a task each.
class Split {
public:
    /// `item_cost` is roughly the elements that an item reads or writes.
    Split(int64_t items, int64_t item_cost, int threads);

    int64_t tasks() const { return tasks_; }

    /// Calls body(range, lane) on the compute pool.
    template <class Body>
    void run(const Body& body) const {
        if (tasks_ == 1) return body(Range{0, items_}, 0);
        parallel::compute_pool().for_each(tasks_, threads_,
                                          [&](int64_t task, int lane) { body(part_of(items_, tasks_, task), lane); });
    }

private:
    int64_t items_;
    int64_t tasks_;
    int threads_;
};

/// More tasks than threads let quick threads make up for slow ones.
inline constexpr int64_t tasks_per_thread = 4;

/// One core's share of the second-level cache.
int64_t second_level_cache_bytes();

/// Returns body(float{}) or body(double{}).
template <class Body>
decltype(auto) visit_float(DType dtype, const Body& body) {
    return dtype == DType::f32 ? body(float{}) : body(double{});
}

inline Shape batch_shape(const Shape& matrices) { return matrices.sub(0, matrices.rank() - 2); }

/// Where each matrix of a layout starts, relative to the first, once its leading axes are broadcast to `batch`.
inline Layout batch_layout(const Layout& matrices, const Shape& batch) {
    return Layout{batch_shape(matrices.shape), batch_shape(matrices.strides)}.broadcast_to(batch);
}

/// The loop for a function of arguments of one dtype (apart from a condition), giving `result`.
Loop find_loop(op::Function function, DType arguments, DType result);

}  // namespace muster::cpu
