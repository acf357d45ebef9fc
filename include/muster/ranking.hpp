#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muster/export.h"
#include "muster/model.hpp"

namespace muster {

struct Guess {
    std::int64_t index = 0;
    std::string label;  ///< empty if the class has no name
    double score = 0;   ///< as the model gave it
    double probability = 0;
};

/// The classes of floats [classes], [rows, classes] or, say, [rows, classes, 1, 1]. Zero for any other tensor.
MUSTER_API std::int64_t class_count(const Tensor& scores);

/// The `count` likeliest classes of each row, best first and NaN last. A single logit is taken for a yes or no. Throws
/// if the labels are for another number of classes: they might all be off by one.
MUSTER_API std::vector<std::vector<Guess>> rank(const Tensor& scores, int count = 5, ScoreKind kind = ScoreKind::logits,
                                                const std::vector<std::string>& labels = {});

}  // namespace muster
