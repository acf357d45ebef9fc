#include "kernels/cpu/planning.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/key.hpp"
#include "sys/host.hpp"
#include "sys/host_memory.hpp"

namespace muster::cpu {

Operand plan(Planner& planner, const op::Primitive& primitive, Operands inputs, const op::Type& result) {
    return primitive.apply([&]<class T>(const T& attributes) -> Operand {
        if constexpr (op::View<T>) {
            fail(ErrorCode::internal, "{} is a view, and needs no kernel", T::name);
        } else {
            return plan(Request{{}, planner, inputs, result}, attributes);
        }
    });
}

void launch(Planner& planner, const char* name, std::initializer_list<Operand> reads,
            std::initializer_list<Operand> writes, HostFunction function) {
    planner.launch(name, std::make_shared<HostKernel>(std::move(function)), reads, writes);
}

Operand in_order(Planner& planner, const Operand& operand, const Shape& order) {
    if (!operand) return operand;
    const Layout wanted = Layout::in_order(operand.shape(), order);
    if (operand.layout.steps_like(wanted))
        return operand.viewed_as({wanted.shape, wanted.strides, operand.layout.offset});
    return planner.prepare("copy", operand, wanted, Key(), [&] {
        return copy_kernel(operand.dtype, operand.layout, wanted, planner.options().threads);
    });
}

Operand contiguous(Planner& planner, const Operand& operand) {
    return in_order(planner, operand, identity_axes(operand.layout.rank()));
}

Operand channels_last(Planner& planner, const Operand& operand) {
    return in_order(planner, operand, channels_last_axes(operand.layout.rank()));
}

Operand with_contiguous_rows(Planner& planner, const Operand& operand) {
    return operand.shape()[-1] <= 1 || operand.layout.strides[-1] == 1 ? operand : contiguous(planner, operand);
}

AroundAxis::AroundAxis(const Shape& shape, const Shape& order, int axis) : size(shape[axis]) {
    int64_t* side = &outer;
    for (const int64_t other : order) {
        if (other == axis) {
            side = &inner;
        } else {
            *side *= shape[other];
        }
    }
}

Scratch::Scratch(Planner& planner, DType dtype, int64_t elements, int64_t tasks)
    : stride(round_up(elements, static_cast<int64_t>(host_alignment / size_of(dtype)))) {
    operand =
        planner.allocate(dtype, Layout::contiguous({std::min<int64_t>(tasks, planner.options().threads), stride}));
}

Split::Split(int64_t items, int64_t item_cost, int threads) : items_(items), threads_(threads) {
    // Handing work to another core costs about as much as going through this many elements.
    constexpr int64_t least_cost = 16 << 10;
    const int64_t worthwhile = items / ceil_div(least_cost, std::max<int64_t>(item_cost, 1));
    tasks_ = threads == 1 ? 1 : std::clamp<int64_t>(worthwhile, 1, tasks_per_thread * threads);
    // A run can be cancelled only between tasks, so none should last more than some milliseconds.
    constexpr int64_t most_cost = 4 << 20;
    tasks_ = std::max(tasks_, items / ceil_div(most_cost, std::max<int64_t>(item_cost, 1)));
}

int64_t second_level_cache_bytes() {
    static const int64_t bytes = std::clamp<int64_t>(cache_bytes_per_core(2).value_or(512 << 10), 256 << 10, 2 << 20);
    return bytes;
}

}  // namespace muster::cpu
