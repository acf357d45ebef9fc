#include <string>
#include <unordered_map>

#include "base/key.hpp"
#include "passes/passes.hpp"

namespace muster::passes {

void merge_repeats(Graph& graph) {
    std::unordered_map<std::string, op::Value> known;
    graph.rewrite([&](Graph&, op::Value value) {
        const Node& node = graph[value];
        if (node.primitive.updates_input()) return op::Value{};
        Key key;
        key << node.primitive;
        for (const op::Value input : node.inputs) {
            // Each use of a constant may have a node of its own.
            const bool is_constant = input && input.is_constant();
            key << (is_constant ? -2 : input.id());
            if (is_constant) key << graph[input].constant;
        }
        const auto [first, is_new] = known.try_emplace(std::string(key.bytes()), value);
        return is_new ? op::Value{} : first->second;
    });
}

}  // namespace muster::passes
