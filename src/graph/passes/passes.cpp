#include "graph/passes/passes.hpp"

namespace muster::graph {

void optimize(Graph& graph, const runtime::Device& device) {
    for (const Graph::Rule rule : {simplify, recognize_activation, recognize_normalization, recognize_attention,
                                   simplify_root, fuse_epilogue, narrow_to_slice, fuse_separable, fuse_maps}) {
        if (rule != fuse_separable || device.is_host()) graph.rewrite(rule);
    }
}

}  // namespace muster::graph
