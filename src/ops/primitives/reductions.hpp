#pragma once

// Primitives whose every output depends on a whole row of the input.

#include <cmath>
#include <tuple>

#include "ops/array.hpp"
#include "ops/function.hpp"
#include "ops/rows.hpp"

namespace muster::op {

/// Combines all elements along some axes, which stay with size 1. With none to combine it gives the identity.
struct Reduce {
    static constexpr auto name = "reduce";
    Function combine;  ///< add, mul, min or max
    Shape axes;        ///< ascending
    bool mean = false;

    auto fields() const { return std::tie(combine, axes, mean); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.only({0}); }  // a reduced axis has size 1
};

/// The int64 positions of the k largest or smallest along an axis, best first. NaN is largest; ties keep their order.
struct TopK {
    static constexpr auto name = "top_k";
    int axis;
    int64_t k;
    bool largest;

    auto fields() const { return std::tie(axis, k, largest); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const { return split.along(axis); }
};

struct CumSum {
    static constexpr auto name = "cumsum";
    int axis;

    auto fields() const { return std::tie(axis); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const { return split.along(axis); }
};

struct Softmax {
    static constexpr auto name = "softmax";
    int axis;
    bool log = false;

    auto fields() const { return std::tie(axis, log); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const { return split.along(axis); }
};

/// (x, weight?, bias?), along the last axis. Without centring it is RMS normalisation.
struct LayerNorm {
    static constexpr auto name = "layer_norm";
    double epsilon;
    bool centre = true;

    auto fields() const { return std::tie(epsilon, centre); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.along(split.result.rank() - 1); }
};

/// The order of TopK: whether `a` is the larger.
template <class T>
bool ranks_above(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(a)) return !std::isnan(b);
    }
    return a > b;
}

/// The plain logarithm of the softmax of a row.
std::vector<double> log_softmax_of(std::vector<double> row);

}  // namespace muster::op
