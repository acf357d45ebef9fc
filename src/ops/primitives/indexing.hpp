#pragma once

// Primitives that move elements. Indices are int64; a negative one counts from the end, and one that is still out of
// range is an error when the kernel meets it.

#include <tuple>

#include "ops/array.hpp"
#include "ops/function.hpp"
#include "ops/rows.hpp"

namespace muster::op {

/// An op that refuses negative indices adds this to them. That puts them out of range, and the error undoes it.
inline constexpr int64_t refused_index_shift = -(int64_t{1} << 62);

[[noreturn]] void fail_index(int64_t index, int64_t size);

inline int64_t checked_index(int64_t index, int64_t size) {
    if (index < -size || index >= size) [[unlikely]]
        fail_index(index, size);
    return index < 0 ? index + size : index;
}

/// Puts each input at its corner of the result. Together they must fill it exactly, as concat and pad see to.
struct Concat {
    static constexpr auto name = "concat";
    Shape shape;
    std::vector<Shape> corners;

    auto fields() const { return std::tie(shape, corners); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split);
    static bool only_moves_elements() { return true; }
};

/// (data, indices [n]): the slices of data at those positions along an axis.
struct Gather {
    static constexpr auto name = "gather";
    int axis;

    auto fields() const { return std::tie(axis); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    static double flops(Types /*inputs*/, const Shape& output) { return element_count(output); }
    static bool only_moves_elements() { return true; }
};

/// (data, indices of the same rank): each index replaces its own coordinate along an axis.
struct GatherElements {
    static constexpr auto name = "gather_elements";
    int axis;

    auto fields() const { return std::tie(axis); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    static double flops(Types /*inputs*/, const Shape& output) { return element_count(output); }
    static bool only_moves_elements() { return true; }
};

/// (data, indices, updates): data, with the updates put where GatherElements would read, in order.
struct ScatterElements {
    static constexpr auto name = "scatter_elements";
    static constexpr bool updates_input = true;
    int axis;
    Function combine;  ///< add, mul, min or max; cast overwrites

    auto fields() const { return std::tie(axis, combine); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    bool only_moves_elements() const { return combine == Function::cast; }
};

/// (buffer, update, offsets): the buffer, with the update put at an offset along an axis, where it must fit whole. The
/// int64 offsets are [1], or else there is one for each index of the first axis.
struct UpdateSlice {
    static constexpr auto name = "update_slice";
    static constexpr bool updates_input = true;
    int axis = 0;

    /// The buffer is an input of the program, and whoever gave it is to see the change. The update has its shape, and
    /// there are no offsets.
    bool is_assignment = false;

    auto fields() const { return std::tie(axis, is_assignment); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    static double flops(Types inputs, const Shape& /*output*/) { return element_count(inputs[1]->shape); }
    static bool only_moves_elements() { return true; }

    /// Throws unless `count` slices fit there.
    static int64_t checked_offset(int64_t offset, int64_t count, int64_t size) {
        if (offset < 0 || offset > size - count) fail_index(offset < 0 || offset >= size ? offset : size, size);
        return offset;
    }
};

/// (data, indices [n, taps], weights [n, taps]): n weighted sums of slices along an axis. Zero weights are skipped.
struct Resample {
    static constexpr auto name = "resample";
    int axis;

    auto fields() const { return std::tie(axis); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const { return split.along(axis); }
};

}  // namespace muster::op
