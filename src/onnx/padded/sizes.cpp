// Arithmetic on sizes stays constant for as long as it is affine in the length, since shapes are made of it.

#include <algorithm>

#include "onnx/operators/common.hpp"
#include "onnx/padded/site.hpp"

namespace muster::onnx::padded {
namespace {

bool is_size(const Ranged& x) { return x.kind == Ranged::Kind::sizes; }

/// Two lines that are in the same order at both ends are so in between. Strictly, a tie is an order of its own.
bool keep_order(const Ranged& a, const Ranged& b, bool is_strict) {
    const auto signs = [&](ir::Variable Ranged::* end) {
        const Value x = (a.*end).stored;
        const Value y = (b.*end).stored;
        return (cast(less(y, x), DType::i64) - cast(less(x, y), DType::i64)).read_integers();
    };
    return std::ranges::equal(signs(&Ranged::high), signs(&Ranged::low),
                              [&](int64_t high, int64_t low) { return is_strict ? high == low : high * low >= 0; });
}

bool is_affine(const Site& site) {
    const std::string_view name = site.name();
    const bool varies_only_first = std::none_of(site.inputs.begin() + 1, site.inputs.end(), is_size);
    if (is_among(name, "Gather Slice Reshape Flatten Squeeze Unsqueeze Expand")) return varies_only_first;
    if (is_among(name, "Add Sub Neg Cast Concat Less LessOrEqual Greater GreaterOrEqual")) return true;
    if (name == "Mul") return varies_only_first || !is_size(site[0]);
    if (name == "Where") return !is_size(site[0]);
    return is_among(name, "Equal Min Max") && site.inputs.size() == 2 && keep_order(site[0], site[1], name == "Equal");
}

}  // namespace

std::optional<Ranged> fold_sizes(const Site& site) {
    const auto is_known = [](const Ranged& x) {
        return x.kind != Ranged::Kind::padded && (!x.high.stored || x.high.stored.is_constant());
    };
    if (site.node.outputs.size() != 1) return std::nullopt;
    if (site.name() != "Shape" && !(std::ranges::all_of(site.inputs, is_known) && is_affine(site))) return std::nullopt;

    const ir::Variable high = site.lower(site.all(&Ranged::high))[0];
    const DType dtype = high.dtype();
    if (dtype == DType::boolean && site.name() == "Cast") {
        if (!keep_order(site[0], ir::Variable{scalar_like(site[0].high.stored, 0)}, true)) return std::nullopt;
    } else if (dtype != DType::boolean && dtype != DType::i64 && dtype != DType::i32) {
        return std::nullopt;  // it would round, or wrap
    }
    const ir::Variable low = site.lower(site.all(&Ranged::low))[0];
    if (high.stored.read_integers() == low.stored.read_integers()) return high;
    return dtype != DType::boolean ? std::optional(Ranged(Ranged::Kind::sizes, high, low)) : std::nullopt;
}

}  // namespace muster::onnx::padded
