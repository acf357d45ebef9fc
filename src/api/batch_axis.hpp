#pragma once

// Which inputs of a model hold the rows of a batch, and whether those may be run in parts.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/source.hpp"
#include "muster/batch_split.hpp"
#include "muster/value_info.hpp"

namespace muster {

struct BatchAxis {
    int64_t rows = 0;
    std::vector<bool> is_batched;  ///< per input
    std::optional<int64_t> fixed;  ///< the model takes this many rows at a time; `rows` may be any other number
};

/// The first input with an open first axis sets the number of rows. The others with an open first axis of that size are
/// batched too, except that an axis of another name is not if the inputs differ in rank. Where the model fixes every
/// first axis, the batched inputs are those that were given another size. Nothing if no input has a batch axis.
std::optional<BatchAxis> find_batch_axis(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes);

/// For inputs of these shapes, cut into parts of `rows_at_a_time` and a last one of the rest. Shapes that do not suit
/// the model make an obstacle, not an error.
BatchSplit judge_split(const graph::Source& source, const std::vector<ValueInfo>& declared,
                       const std::map<std::string, Shape>& shapes, int64_t rows_at_a_time);

/// For a model file, with typical sizes for its open axes. What keeps it from loading is an obstacle too.
BatchSplit judge_split(const std::filesystem::path& path);

}  // namespace muster
