#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/layout.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"

namespace muster::cpu {

/// Goes through several layouts of one shape together, in small matrices whose columns follow the first layout's
/// innermost axis. Where another layout is transposed, the rows follow its innermost axis.
class StridedIterator {
public:
    struct Piece {
        int64_t rows;
        int64_t columns;
    };

    /// The shape must not be empty, and a piece has room for 256 elements or more. The layouts' own offsets are
    /// ignored.
    StridedIterator(std::vector<Layout> layouts, int64_t piece_elements);

    int64_t pieces() const { return counts_.numel(); }
    int64_t piece_elements() const { return piece_.rows * piece_.columns; }
    Steps steps(size_t layout) const { return steps_[layout]; }

    /// Calls visit(piece, offsets) for a range of pieces, with each layout's offset of the piece's first element.
    template <class Visit>
    void run(Range range, const Visit& visit) const {
        std::array<int64_t, max_layouts> offsets;
        Shape index = locate(range.begin, offsets.data());
        for (int64_t left = range.size(); left > 0; --left) {
            visit(Piece{std::min(piece_.rows, whole_.rows - index[-2] * piece_.rows),
                        std::min(piece_.columns, whole_.columns - index[-1] * piece_.columns)},
                  offsets.data());
            if (left > 1) advance(index, offsets.data());
        }
    }

    static constexpr size_t max_layouts = 17;

private:
    Shape locate(int64_t piece, int64_t* offsets) const;
    void advance(Shape& index, int64_t* offsets) const;

    Piece whole_{};
    Piece piece_{};
    Shape counts_;                  // of pieces along each axis
    std::vector<Strides> strides_;  // from piece to piece
    std::vector<Steps> steps_;
};

}  // namespace muster::cpu
