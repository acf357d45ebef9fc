#include "kernels/cpu/strided_iterator.hpp"

#include <bit>
#include <cmath>

namespace muster::cpu {
namespace {

/// The axis, other than the last, along which some layout is contiguous although its columns are far apart.
std::optional<int> transposed_axis(const std::vector<Layout>& layouts) {
    for (const Layout& layout : layouts) {
        if (layout.strides[-1] == 0 || layout.strides[-1] == 1) continue;
        for (int axis = 0; axis + 1 < layout.rank(); ++axis) {
            if (layout.strides[axis] == 1) return axis;
        }
    }
    return std::nullopt;
}

}  // namespace

StridedIterator::StridedIterator(std::vector<Layout> layouts, int64_t piece_elements) {
    collapse_axes(layouts);
    for (Layout& layout : layouts) {
        if (layout.rank() == 1) layout = {{1, layout.shape[0]}, {0, layout.strides[0]}};
    }

    const Shape shape = layouts[0].shape;
    const auto transposed = transposed_axis(layouts);
    int row_axis = transposed.value_or(shape.rank() - 2);
    if (shape[row_axis] * shape[-1] < 32) {  // too little to pay for a piece
        row_axis = static_cast<int>(std::max_element(shape.begin(), shape.end() - 1) - shape.begin());
    }
    Shape order = identity_axes(shape.rank());
    order.erase(row_axis);
    order.insert(order.rank() - 1, row_axis);

    whole_ = {shape[row_axis], shape[-1]};
    // Both sides of a transpose want long runs, so its pieces are about square.
    const auto side = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::sqrt(piece_elements))));
    const int64_t least_rows = transposed ? std::min(whole_.rows, side) : 1;
    piece_.columns = std::min(whole_.columns, piece_elements / least_rows);
    if (piece_.columns < whole_.columns) piece_.columns -= piece_.columns % 16;  // so that vectors are whole
    piece_.rows = std::min(whole_.rows, piece_elements / piece_.columns);
    if (transposed && piece_.rows < whole_.rows) piece_.rows -= piece_.rows % 16;

    counts_ = layouts[0].permuted(order).shape;
    counts_[-2] = ceil_div(whole_.rows, piece_.rows);
    counts_[-1] = ceil_div(whole_.columns, piece_.columns);
    for (const Layout& layout : layouts) {
        Strides strides = layout.permuted(order).strides;
        steps_.push_back({strides[-2], strides[-1]});
        strides[-2] *= piece_.rows;
        strides[-1] *= piece_.columns;
        strides_.push_back(strides);
    }
}

Shape StridedIterator::locate(int64_t piece, int64_t* offsets) const {
    Shape index = counts_;
    std::ranges::fill(index, 0);
    std::fill_n(offsets, strides_.size(), 0);
    for (int axis = index.rank() - 1; piece > 0; --axis) {
        index[axis] = piece % counts_[axis];
        piece /= counts_[axis];
        for (size_t i = 0; i < strides_.size(); ++i) offsets[i] += index[axis] * strides_[i][axis];
    }
    return index;
}

void StridedIterator::advance(Shape& index, int64_t* offsets) const {
    for (int axis = index.rank() - 1;; --axis) {
        const int64_t move = index[axis] + 1 < counts_[axis] ? 1 : -index[axis];
        index[axis] += move;
        for (size_t i = 0; i < strides_.size(); ++i) offsets[i] += move * strides_[i][axis];
        if (move == 1) return;
    }
}

}  // namespace muster::cpu
