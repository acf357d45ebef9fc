#pragma once

// What the kernels' planners share. Each primitive has an overload of `plan`.

#include "kernels/gpu/launching.hpp"
#include "kernels/gpu/strided_iterator.hpp"

namespace muster::gpu {

/// A primitive's inputs and result type, and where its commands go.
struct Request {
    Planner& planner;
    Operands inputs;
    const op::Type& result;

    Operand allocate_result(const Shape& order) const {
        return planner.allocate(result.dtype, Layout::in_order(result.shape, order));
    }
};

Operand plan(const Request& request, const op::Map& map);
Operand plan(const Request& request, const op::Concat& concat);
Operand plan(const Request& request, const op::Gather& gather);
Operand plan(const Request& request, const op::GatherElements& gather);
Operand plan(const Request& request, const op::ScatterElements& scatter);
Operand plan(const Request& request, const op::Resample& resample);
Operand plan(const Request& request, const op::Reduce& reduce);
Operand plan(const Request& request, const op::TopK& top_k);
Operand plan(const Request& request, const op::CumSum& cumsum);
Operand plan(const Request& request, const op::Softmax& softmax);
Operand plan(const Request& request, const op::LayerNorm& norm);
Operand plan(const Request& request, const op::MatMul& matmul);
Operand plan(const Request& request, const op::Attention& attention);
Operand plan(const Request& request, const op::Conv& conv);
Operand plan(const Request& request, const op::SeparableConv& chain);
Operand plan(const Request& request, const op::Pool& pool);
Operand plan(const Request& request, const op::Fold& fold);
Operand plan(const Request& request, const op::GridSample& options);

/// A copy in a dense layout with this order of axes, unless the operand is so already, or absent, or empty.
Operand in_order(Planner& planner, const Operand& operand, const Shape& order);

/// The operand broadcast to the shape of `pattern`. If it is large, and going through it in the pattern's order would
/// waste most of each memory transaction, it is transposed first. An absent one gets a layout that never steps.
Operand coalesced_with(Planner& planner, const Operand& operand, const Layout& pattern);

/// A copy with `axis` innermost, unless the operand has it so already.
Operand with_innermost(Planner& planner, const Operand& operand, int axis);

/// The operand after one function of one argument, which may be a cast. An absent one stays so.
Operand mapped(Planner& planner, const Operand& operand, const op::Formula& formula, DType result);

/// The positions that sort each row of int64 indices by where they point in an axis of `size`. Ties keep their order.
Operand order_of_indices(Planner& planner, const Operand& indices, int axis, int64_t size);

}  // namespace muster::gpu
