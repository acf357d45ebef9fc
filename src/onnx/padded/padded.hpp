#pragma once

// One plan for all lengths of a decoder's cache up to a capacity.
//
// The graph is lowered as if the cache were full. Tensors that grow with it keep that size, and only the start of each
// such axis counts; what the graph computes from their sizes becomes data. Each node that meets such a value needs a
// rule under which the part that counts is exactly what the graph gives at the true length. A graph with any other node
// is refused, so padding never changes a result.

#include <string>

#include "ir/function.hpp"

namespace muster::onnx {

/// Is thrown while such a plan is made, and is no Error, so that nothing on the way takes it for bad input.
struct Unpaddable {
    std::string reason;
};

struct Growth {
    /// An input that is as long as the past, and the output that has the new positions too.
    struct Cache {
        size_t input;
        size_t output;
        int axis;
    };

    std::vector<Cache> caches;
    size_t tokens = 0;               ///< the input whose second axis has the new positions
    std::optional<size_t> mask;      ///< whose last axis has all positions
    std::optional<size_t> has_past;  ///< a flag that chooses a branch
};

/// It takes the function's inputs, and then the number of all positions as an int64, of which at least one is past. The
/// caches and the mask have the capacity, which is at least two more than the new positions, and the flag is ignored.
/// Each cache's output has the capacity too, and usually is its input, updated.
ir::Function padded_function(std::shared_ptr<const ir::Function> function, Growth growth);

/// Whether a row of a batch has its new keys put right after its own past, and not after the longest.
bool appends_by_row(const ir::Function& function);

}  // namespace muster::onnx
