#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muster/model.hpp"

namespace muster::cli {

struct Guess {
    std::int64_t index = 0;
    std::string label;  ///< empty if the class has no name
    double score = 0;   ///< as the model gave it
    double probability = 0;
};

struct Ranking {
    std::string output;
    ScoreKind kind = ScoreKind::logits;
    std::vector<std::vector<Guess>> rows;
};

/// Finds the likeliest classes of each row.
struct Ranker {
    Model model;
    int count = 5;
    std::vector<std::string> labels;
    std::string labels_file;
    bool one_axis_is_rows = false;  ///< an output of one axis has a score per row, not the classes of one row

    /// An empty ranking of the first of the `declared` outputs that has one score per class. Throws if there is none.
    Ranking start(const std::vector<ValueInfo>& declared, const NamedTensors& outputs) const;

    /// Adds the rows of that output. Throws if the labels are for another number of classes: they might all be off by
    /// one.
    void rank(const Tensor& scores, Ranking& ranking) const;
};

}  // namespace muster::cli
