#pragma once

#include <variant>

#include "ops/primitives/indexing.hpp"
#include "ops/primitives/map.hpp"
#include "ops/primitives/matmuls.hpp"
#include "ops/primitives/quantized.hpp"
#include "ops/primitives/recurrent.hpp"
#include "ops/primitives/reductions.hpp"
#include "ops/primitives/sampling.hpp"
#include "ops/primitives/spatial.hpp"
#include "ops/primitives/views.hpp"

namespace muster {
class Key;
}

namespace muster::op {

/// The ops that devices implement; every other op is a function that emits these. This is the only list of them.
///
/// Each has one output, and is a struct of its attributes with a `name`, its `fields` for cache keys, the type rule
/// `infer`, and a plain `reference` (or a `view`). It may also have members of the names below, to replace their
/// defaults.
struct Primitive
    : std::variant<Reshape, Permute, Slice, Expand, Windows, Map, Concat, Gather, GatherElements, ScatterElements,
                   UpdateSlice, Resample, Reduce, TopK, CumSum, Softmax, LayerNorm, MatMul, Attention, Recurrent, Conv,
                   SeparableConv, TransposedConv, GroupNorm, Pool, Fold, GridSample, QuantizedLayer, BlockMatMul> {
    using variant::variant;

    // Out of line, because every source that copies one would take a second to compile these.
    Primitive();
    Primitive(const Primitive& other);
    Primitive(Primitive&& other) noexcept;
    Primitive& operator=(const Primitive& other);
    Primitive& operator=(Primitive&& other) noexcept;
    ~Primitive();

    template <class T>
    const T* as() const {
        return std::get_if<T>(this);
    }

    template <class Visitor>
    decltype(auto) apply(Visitor&& visitor) const {
        return std::visit(visitor, static_cast<const variant&>(*this));
    }

    const char* name() const;
    bool is_view() const;

    /// Throws if the inputs do not suit.
    Type infer(Types inputs) const;

    /// For views only.
    std::optional<Layout> view(const Layout& input) const;

    Array reference(Arrays inputs) const;

    /// Whether it takes half floats as they are. By default only views do: `emit` computes the others in f32.
    bool only_moves_elements() const;

    /// Whether the result is its first input with some elements changed. Its kernels then change that input and return
    /// it; they are given a copy if anything else reads it. By default it is not.
    bool updates_input() const;

    /// About how many arithmetic operations it takes when done plainly. By default one for each element of its result
    /// or its first input, and none for a view.
    double flops(Types inputs, const Shape& output) const;

    /// See RowSplit. By default the rows count as mixed.
    Places for_one_row(const RowSplit& split);
};

template <class T>
concept View = requires(const T& primitive, const Layout& layout) { primitive.view(layout); };

Key& operator<<(Key& key, const Primitive& primitive);

/// Derives from Base<T> for each primitive T.
template <template <class> class Base, class All = Primitive::variant>
struct ForEachPrimitive;

template <template <class> class Base, class... T>
struct ForEachPrimitive<Base, std::variant<T...>> : Base<T>... {};

}  // namespace muster::op
