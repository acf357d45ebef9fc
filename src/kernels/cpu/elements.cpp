// Primitives with an index for each element.

#include "base/elements.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/strided_iterator.hpp"

namespace muster::cpu {
namespace {

/// `data` as seen from each element of `indices`, before the move along `axis`.
Layout beside_indices(const Layout& data, const Shape& indices, int axis) {
    Layout layout{indices, data.strides};
    layout.strides[axis] = 0;
    return layout;
}

/// Calls visit(a, b, c) with each element's offsets in the iterator's three layouts.
template <class Visit>
void for_each_element(const StridedIterator& iterator, Range range, const Visit& visit) {
    const std::array steps{iterator.steps(0), iterator.steps(1), iterator.steps(2)};
    iterator.run(range, [&](StridedIterator::Piece piece, const int64_t* offsets) {
        for (int64_t row = 0; row < piece.rows; ++row) {
            for (int64_t column = 0; column < piece.columns; ++column) {
                const auto at = [&](int i) { return offsets[i] + row * steps[i].row + column * steps[i].column; };
                visit(at(0), at(1), at(2));
            }
        }
    });
}

}  // namespace

Operand plan(const Request& request, const op::GatherElements& gather) {
    const Operand& data = request.inputs[0];
    const Operand& indices = request.inputs[1];
    const Operand result = request.allocate_result(indices.layout.order());
    const StridedIterator iterator(
        {result.layout, indices.layout, beside_indices(data.layout, indices.shape(), gather.axis)}, 1024);
    const Split split(iterator.pieces(), 4 * iterator.piece_elements(), request.threads());
    const int64_t size = data.shape()[gather.axis];
    const int64_t stride = data.layout.strides[gather.axis];
    visit_bits(data.dtype, [&]<class T>(T) {
        launch(request.planner, op::GatherElements::name, {data, indices}, {result}, [=](Arguments arguments) {
            split.run([&](Range range, int) {
                for_each_element(iterator, range, [&](int64_t to, int64_t index, int64_t from) {
                    const int64_t position = op::checked_index(arguments.at<const int64_t>(1)[index], size);
                    arguments.at<T>(2)[to] = arguments.at<const T>(0)[from + position * stride];
                });
            });
        });
    });
    return result;
}

Operand plan(const Request& request, const op::ScatterElements& scatter) {
    const Operand& indices = request.inputs[1];
    const Operand& updates = request.inputs[2];
    const Operand& result = request.inputs[0];
    if (indices.shape().numel() == 0) return result;

    const StridedIterator iterator(
        {updates.layout, indices.layout, beside_indices(result.layout, indices.shape(), scatter.axis)}, 1024);
    const int64_t size = result.shape()[scatter.axis];
    const int64_t stride = result.layout.strides[scatter.axis];
    const Loop combine =
        scatter.combine == op::Function::cast ? nullptr : find_loop(scatter.combine, result.dtype, result.dtype);
    // One thread, because updates to the same element must keep their order.
    visit_bits(result.dtype, [&]<class T>(T) {
        launch(request.planner, op::ScatterElements::name, {updates, indices}, {result}, [=](Arguments arguments) {
            for_each_element(iterator, {0, iterator.pieces()}, [&](int64_t from, int64_t index, int64_t to) {
                const T* update = arguments.at<const T>(0) + from;
                T* target =
                    arguments.at<T>(2) + to + op::checked_index(arguments.at<const int64_t>(1)[index], size) * stride;
                if (combine == nullptr) {
                    *target = *update;
                } else {
                    combine(std::array<const void*, 2>{update, target}.data(), target, 1, {});
                }
            });
        });
    });
    return result;
}

}  // namespace muster::cpu
