#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

Value permute_joined(Value x, Shape axes) {
    if (const auto* inner = made_by<op::Permute>(x)) {
        for (int64_t& axis : axes) axis = inner->axes[axis];
        x = input_of(x);
    }
    return op::permute(x, axes);
}

bool is_matrix_transpose(Value value) {
    const auto* permute = made_by<op::Permute>(value);
    if (permute == nullptr) return false;
    Shape axes = permute->axes;
    std::swap(axes[-1], axes[-2]);
    return axes == identity_axes(axes.rank());
}

Value simplify_reshape(Value value) {
    const Value x = input_of(value);
    if (made_by<op::Reshape>(x) != nullptr) return op::reshape(input_of(x), value.shape());

    // Exporters transpose matrices by flattening the batch axes, which would copy heads that are interleaved.
    if (!is_matrix_transpose(x) || made_by<op::Reshape>(input_of(x)) == nullptr) return {};
    const Value original = input_of(input_of(x));
    if (original.rank() < 2 || original.size(-1) != x.size(-2) || original.size(-2) != x.size(-1)) return {};
    Shape swap = identity_axes(original.rank());
    std::swap(swap[-1], swap[-2]);
    return op::reshape(permute_joined(original, swap), value.shape());
}

}  // namespace

Value simplify(Graph& /*graph*/, Value value) {
    if (made_by<op::Reshape>(value) != nullptr) return simplify_reshape(value);
    if (const auto* permute = made_by<op::Permute>(value)) {
        return made_by<op::Permute>(input_of(value)) != nullptr ? permute_joined(input_of(value), permute->axes)
                                                                : Value{};
    }
    const auto exponent = exponent_of(value);
    if (exponent != 2.0 && exponent != 3.0) return {};
    const Value x = input_of(value);
    return exponent == 2.0 ? x * x : x * x * x;
}

Value simplify_root(Graph& /*graph*/, Value value) {
    if (exponent_of(value) != 0.5) return {};
    // Unlike a square root, a power of minus infinity is infinity, and one of minus zero is zero.
    const Value x = input_of(value);
    const Value is_lowest = op::binary(Function::equal, x, op::scalar_like(x, -INFINITY));
    return op::unary(Function::abs, op::where(is_lowest, x, op::unary(Function::sqrt, x)));
}

void optimize_layers(Graph& graph, const runtime::Device& device, const op::PlanOptions& options) {
    for (const Graph::Rule rule :
         {simplify, recognize_activation, recognize_normalization, recognize_attention, recognize_rotary,
          recognize_quantized, recognize_weight_blocks, fuse_requantization, simplify_root, fuse_transposed_conv,
          recognize_group_norm, fuse_epilogue, narrow_to_slice, fuse_separable}) {
        const bool is_for_the_cpu = rule == fuse_requantization || rule == fuse_transposed_conv ||
                                    rule == recognize_group_norm || rule == fuse_separable;
        if (!is_for_the_cpu || device.is_host()) graph.rewrite(rule);
    }
    if (options.decodes) merge_repeats(graph);
    if (!device.is_host()) merge_projections(graph);
    if (device.info().tensor_cores != hal::TensorCores::none) store_halves(graph, options.precision);
}

void optimize(Graph& graph, const runtime::Device& device, const op::PlanOptions& options) {
    optimize_layers(graph, device, options);
    graph.rewrite(&fuse_maps);
}

}  // namespace muster::passes
