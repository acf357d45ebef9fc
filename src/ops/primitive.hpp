#pragma once

#include <variant>

#include "ops/primitives/indexing.hpp"
#include "ops/primitives/map.hpp"
#include "ops/primitives/matmuls.hpp"
#include "ops/primitives/reductions.hpp"
#include "ops/primitives/sampling.hpp"
#include "ops/primitives/spatial.hpp"
#include "ops/primitives/views.hpp"

namespace muster {
class Key;
}

namespace muster::op {

/// The ops that devices implement; every other op is a function that emits these. Each has one output, and is a
/// struct of its attributes with a `name`, its `fields` for cache keys, the type rule `infer`, and a plain `reference`
/// (or a `view`). Kernels never compute in f16 or bf16: `emit` puts casts around primitives that would.
struct Primitive : std::variant<Reshape, Permute, Slice, Expand, Windows, Map, Concat, Gather, GatherElements,
                                ScatterElements, Resample, Reduce, TopK, CumSum, Softmax, LayerNorm, MatMul, Attention,
                                Conv, SeparableConv, Pool, Fold, GridSample> {
    using variant::variant;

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
};

template <class T>
concept View = requires(const T& primitive, const Layout& layout) { primitive.view(layout); };

Key& operator<<(Key& key, const Primitive& primitive);

}  // namespace muster::op
