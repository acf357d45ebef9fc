#pragma once

// Which inputs of a model hold the rows of a batch, and whether those may be run in parts.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/function.hpp"
#include "muster/batch_split.hpp"
#include "muster/value_info.hpp"

namespace muster::tasks {

struct BatchAxis {
    int64_t rows = 0;
    std::vector<bool> is_batched;  ///< per input
    std::optional<int64_t> fixed;  ///< the model takes this many rows at a time; `rows` may be any other number
};

/// An input that was given another first size than the model fixes sets the number of rows; otherwise the first with an
/// open first axis of several rows does, or failing that the first of all. The inputs with that many rows are batched,
/// unless the model fixes their size while it leaves the batch's open. Nothing if no input has any rows.
std::optional<BatchAxis> find_batch_axis(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes);

/// For inputs of these shapes, cut into parts of `rows_at_a_time` and a last one of the rest. Shapes that do not suit
/// the model make an obstacle, not an error.
BatchSplit judge_split(const ir::Function& function, const std::vector<ValueInfo>& declared,
                       const std::map<std::string, Shape>& shapes, int64_t rows_at_a_time);

/// For a model file, with typical sizes for its open axes. What keeps it from loading is an obstacle too.
BatchSplit judge_split(const std::filesystem::path& path);

}  // namespace muster::tasks
