// Layers that take the same data, as attention's queries, keys and values do, become one wider layer. A card then
// reads the data once, and has three times the tiles for one launch.

#include <algorithm>
#include <string>
#include <unordered_map>

#include "base/key.hpp"
#include "ops/constants.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Value;

/// All their results are in memory at once, and weights that other layers use too are there twice.
constexpr size_t most_siblings = 4;

struct Siblings {
    op::Values layers;
    Value merged;
};

bool is_projection(Value value) {
    if (made_by<op::MatMul>(value) == nullptr || value.shape().numel() == 0) return false;
    const Value weights = input_of(value, op::matmul_weight);
    const Value bias = input_of(value, op::matmul_bias);
    return weights.is_constant() && weights.rank() == 2 && (!bias || bias.is_constant()) &&
           !input_of(value, op::matmul_residual);
}

/// Exporters that write Gemm flatten the data anew for each layer.
std::string family_of(Value layer) {
    const Value data = input_of(layer, op::matmul_data);
    const Value source = made_by<op::Reshape>(data) != nullptr ? input_of(data) : data;
    const std::optional<DType> half = node_of(input_of(layer, op::matmul_weight)).stands_for;
    Key key;
    key << source.id() << data.shape() << node_of(layer).primitive << half.value_or(DType::f32);
    return std::string(key.bytes());
}

Value merge(Value first, const op::Values& layers) {
    op::Values weights;
    op::Values biases;
    for (const Value layer : layers) {
        const Value bias = input_of(layer, op::matmul_bias);
        weights.push_back(input_of(layer, op::matmul_weight));
        biases.push_back(bias ? bias : op::full(layer.builder(), {layer.size(-1)}, 0, layer.dtype()));
    }
    const bool has_bias =
        std::ranges::any_of(layers, [](Value layer) { return bool(input_of(layer, op::matmul_bias)); });
    return op::emit(node_of(first).primitive,
                    {input_of(first), op::concat(weights, 1), has_bias ? op::concat(biases, 0) : Value{}, {}});
}

}  // namespace

void merge_projections(Graph& graph) {
    if (!graph.effects().empty()) return;  // one may change the data between two layers
    std::unordered_map<std::string, Siblings> families;
    std::unordered_map<int, Siblings*> family_by_layer;
    for (const Value value : graph.ancestry(graph.roots())) {
        if (!is_projection(value)) continue;
        Siblings& family = families[family_of(value)];
        if (family.layers.size() == most_siblings) continue;
        family.layers.push_back(value);
        family_by_layer[value.id()] = &family;
    }
    graph.rewrite([&](Graph&, Value value) {
        const auto found = family_by_layer.find(value.id());
        if (found == family_by_layer.end() || found->second->layers.size() < 2) return Value{};
        auto& [layers, merged] = *found->second;
        if (!merged) merged = merge(value, layers);
        int64_t first_column = 0;
        for (auto layer = layers.begin(); *layer != value; ++layer) first_column += layer->size(-1);
        return op::slice(merged, value.rank() - 1, first_column, value.size(-1));
    });
}

}  // namespace muster::passes
