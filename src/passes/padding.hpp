#pragma once

// A batch of sentences is padded to the longest. If the results only pool the real tokens, or take the first, and
// attention hides the others, then nothing depends on what is computed for the padding.

#include <optional>
#include <unordered_map>

#include "ir/graph.hpp"
#include "ops/rows.hpp"

namespace muster::passes {

/// Which tokens of a graph matter. No name is trusted: the graph works that out in each run, from the very masks that
/// its attention and pooling take. It holds until the graph is next rewritten.
struct Padding {
    /// Where the sentences and their tokens lie in a value. A single sentence has no place.
    struct Places {
        op::Place sentence;
        op::Place token;

        friend bool operator==(const Places&, const Places&) = default;
    };

    /// How a node disregards the padding of its inputs.
    enum class Sink : std::uint8_t {
        attention,  ///< its mask hides those keys
        product,    ///< it multiplies them by zero
    };

    int64_t sentences = 0;
    int64_t tokens = 0;  ///< of each

    /// int64 [sentences], from 1 to `tokens`. All tokens after so many are padding.
    op::Value lengths;

    // By id.
    std::unordered_map<int, Places> padded;  ///< the values whose padding may hold anything
    std::unordered_map<int, Sink> sinks;     ///< those that must then be told the lengths

    /// How many leading axes of a padded value run through all tokens in order, or 0 if they lie otherwise.
    int leading_axes(op::Value value) const;

    /// Whether the node can compute a value from a list of the real tokens alone.
    bool can_pack(op::Value value) const;
};

/// Nothing if there is too little to gain. Run it before `fuse_maps`.
std::optional<Padding> find_padding(ir::Graph& graph);

/// Lets the layers between attentions compute only `capacity` tokens, which must be no less than the sum of the
/// lengths.
void pack_tokens(ir::Graph& graph, const Padding& padding, int64_t capacity);

}  // namespace muster::passes
