#pragma once

#include <algorithm>
#include <vector>

#include "kernels/cpu/geometry.hpp"

namespace muster::cpu {

/// Keeps track of the input rows that a task has converted, so that each is converted once as the window moves down.
class StagedRows {
public:
    explicit StagedRows(const Geometry& geometry) : geometry_(geometry), held_(slots(geometry), -1) {}

    static int64_t slots(const Geometry& geometry) { return geometry.window[0].size * geometry.window[1].size; }

    /// For each input row under a row of the output, calls stage(first pixel, slot) unless a slot holds it already, and
    /// then use(slot, first tap).
    template <class Stage, class Use>
    void visit(int64_t output_row, const Stage& stage, const Use& use) {
        const Geometry::Row row = geometry_.row(output_row);
        needed_.clear();
        geometry_.for_each_input_row(row, [&](int64_t pixel, int64_t /*tap*/) { needed_.push_back(pixel); });
        geometry_.for_each_input_row(row, [&](int64_t pixel, int64_t tap) {
            auto slot = std::ranges::find(held_, pixel);
            if (slot == held_.end()) {
                slot =
                    std::ranges::find_if(held_, [&](int64_t each) { return std::ranges::count(needed_, each) == 0; });
                *slot = pixel;
                stage(pixel, slot - held_.begin());
            }
            use(slot - held_.begin(), tap);
        });
    }

private:
    const Geometry& geometry_;
    std::vector<int64_t> held_;  // rows by their first pixels, as are the next
    std::vector<int64_t> needed_;
};

/// A task stages some rows that its neighbour does too, so there are only as many as threads while that is quick.
inline int64_t staging_tasks(const Geometry& geometry, int threads) {
    const int64_t elements = geometry.rows() * geometry.output[2] * geometry.channels;
    return std::min(geometry.rows(), std::max<int64_t>(threads, elements >> 19));
}

}  // namespace muster::cpu
