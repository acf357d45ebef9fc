#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Value;

/// Each input and step takes a buffer in the first-level cache while the expression runs.
constexpr size_t most_values = 16;

/// Builds one expression out of a map and some of the maps that feed it.
class Fusion {
public:
    Fusion(Value root, const op::Values& absorbed) : absorbed_(absorbed) {
        collect_inputs(root);
        append_steps(root);
    }

    op::Map map;
    op::Values inputs;

private:
    bool is_absorbed(Value value) const { return std::ranges::find(absorbed_, value) != absorbed_.end(); }

    void collect_inputs(Value value) {
        for (const Value input : node_of(value).inputs) {
            if (is_absorbed(input)) {
                collect_inputs(input);
            } else if (std::ranges::find(inputs, input) == inputs.end()) {
                inputs.push_back(input);
            }
        }
    }

    /// Returns the position of the value's last step.
    int append_steps(Value value) {
        const op::Values& own = node_of(value).inputs;
        std::vector<int> positions;
        for (auto input = own.begin(); input != own.end(); ++input) {
            if (const auto earlier = std::find(own.begin(), input, *input); earlier != input) {
                positions.push_back(positions[earlier - own.begin()]);
            } else if (is_absorbed(*input)) {
                positions.push_back(append_steps(*input));
            } else {
                positions.push_back(static_cast<int>(std::ranges::find(inputs, *input) - inputs.begin()));
            }
        }
        for (op::Map::Step step : made_by<op::Map>(value)->steps) {
            for (int& argument : step.arguments) argument = positions[argument];
            positions.push_back(static_cast<int>(inputs.size() + map.steps.size()));
            map.steps.push_back(step);
        }
        return positions.back();
    }

    const op::Values& absorbed_;
};

size_t value_count(Value map) { return node_of(map).inputs.size() + made_by<op::Map>(map)->steps.size(); }

}  // namespace

Value fuse_maps(Graph& graph, Value value) {
    if (made_by<op::Map>(value) == nullptr) return {};
    const op::Values& inputs = node_of(value).inputs;
    op::Values absorbed;
    size_t count = value_count(value);
    for (const Value input : inputs) {
        // A smaller input would be computed again for every element it is broadcast to.
        const bool suits = made_by<op::Map>(input) != nullptr && input.shape() == value.shape() &&
                           node_of(input).uses == std::ranges::count(inputs, input) &&
                           std::ranges::count(absorbed, input) == 0 && count + value_count(input) - 1 <= most_values;
        if (!suits) continue;
        absorbed.push_back(input);
        count += value_count(input) - 1;
    }
    if (absorbed.empty()) return {};
    Fusion fusion(value, absorbed);
    return graph.add(std::move(fusion.map), fusion.inputs, value.type());
}

}  // namespace muster::passes
