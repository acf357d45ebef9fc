#include <algorithm>
#include <vector>

#include "kernels/gpu/expression.hpp"
#include "kernels/gpu/planning.hpp"

namespace muster::gpu {
namespace {

std::vector<Layout> layouts_of(const Operand& result, Operands inputs) {
    std::vector<Layout> layouts{result.layout};
    for (const Operand& input : inputs) layouts.push_back(input.layout);
    return layouts;
}

}  // namespace

Operand plan(const Request& request, const op::Map& map) {
    Planner& planner = request.planner;
    const Operand& largest = *std::ranges::max_element(request.inputs, {}, [](const Operand& input) {
        return std::min(input.shape().numel(), input.layout.extent().size());
    });
    const Shape order = largest.layout.broadcast_to(request.result.shape).order();
    const Operand result = request.allocate_result(order);

    std::vector<Operand> inputs;
    for (const Operand& input : request.inputs) inputs.push_back(coalesced_with(planner, input, result.layout));
    std::optional<StridedIterator> iterator = try_iterate_over(layouts_of(result, inputs));
    if (!iterator) {
        // Many inputs with many axes each: laid out like the result, they have one.
        for (Operand& input : inputs) input = in_order(planner, input, order);
        iterator = iterate_over(layouts_of(result, inputs));
    }

    const Expression expression(planner, map, inputs);
    const KernelPointer kernel = expression.kernel(planner, *iterator, std::max(iterator->count, reach_of(inputs)));
    std::vector<Operand> writes{result};
    if (expression.takes_fault_record()) writes.push_back(expression.may_fault() ? planner.fault_record() : Operand{});
    planner.launch(op::Map::name, kernel, inputs, writes);
    return result;
}

Operand mapped(Planner& planner, const Operand& operand, const op::Formula& formula, DType result) {
    if (!operand || (formula.function == op::Function::cast && operand.dtype == result)) return operand;
    if (operand.shape().numel() == 0) return planner.allocate(result, Layout::contiguous(operand.shape()));
    return plan(Request{{}, planner, {&operand, 1}, {result, operand.shape()}}, op::Map{{{formula, result, {}}}});
}

}  // namespace muster::gpu
