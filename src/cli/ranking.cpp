#include "cli/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/integers.hpp"

namespace muster::cli {
namespace {

/// The classes in [classes], [rows, classes] or, say, [rows, classes, 1, 1]. Zero for any other tensor.
int64_t class_count(const Tensor& scores, bool one_axis_is_rows) {
    const Shape& shape = scores.shape();
    if (shape.empty()) return 0;
    const Shape row = shape.rank() == 1 && !one_axis_is_rows ? shape : shape.sub(1, shape.rank());
    const bool has_one_axis = std::ranges::count(row, 1) >= row.rank() - 1;
    return has_one_axis && is_float(scores.dtype()) ? row.numel() : 0;
}

std::vector<double> probabilities_of(std::vector<double> scores, ScoreKind kind) {
    if (kind == ScoreKind::probabilities) return scores;
    if (kind == ScoreKind::log_probabilities) {
        for (double& score : scores) score = std::exp(score);
        return scores;
    }
    if (scores.size() == 1) return {1 / (1 + std::exp(-scores[0]))};  // a yes-or-no logit

    const double highest = std::ranges::max(scores);
    for (double& score : scores) score = score == highest ? 1 : std::exp(score - highest);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    for (double& score : scores) score /= total;
    return scores;
}

std::vector<Guess> best_of(const std::vector<double>& scores, ScoreKind kind, size_t count,
                           const std::vector<std::string>& labels) {
    std::vector<size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    const auto place = [&](size_t i) {  // NaN last, and ties by index
        return std::pair(std::isnan(scores[i]) ? std::numeric_limits<double>::infinity() : -scores[i], i);
    };
    count = std::min(count, order.size());
    std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count), {}, place);
    order.resize(count);

    const std::vector<double> probabilities = probabilities_of(scores, kind);
    std::vector<Guess> guesses;
    guesses.reserve(count);
    for (const size_t i : order) {
        guesses.push_back({static_cast<int64_t>(i), labels.empty() ? "" : labels[i], scores[i], probabilities[i]});
    }
    return guesses;
}

}  // namespace

Ranking Ranker::start(const std::vector<ValueInfo>& declared, const NamedTensors& outputs) const {
    const auto chosen = std::ranges::find_if(
        declared, [&](const ValueInfo& output) { return class_count(outputs.at(output.name), one_axis_is_rows) > 0; });
    if (chosen == declared.end()) {
        require(!outputs.empty(), "--top needs an output, and the model has none");
        const auto& [name, tensor] = *outputs.begin();
        fail(ErrorCode::invalid_argument, "--top needs an output of floats [rows, classes], but '{}' is {}{}", name,
             tensor.dtype(), tensor.shape());
    }
    return {.output = chosen->name, .kind = model.score_kind(chosen->name)};
}

void Ranker::rank(const Tensor& scores, Ranking& ranking) const {
    const int64_t classes = class_count(scores, one_axis_is_rows);

    // A blank line is a class without a name, unless the count shows that it is mere spacing.
    std::vector<std::string> names = labels;
    if (std::ssize(names) != classes) std::erase(names, "");
    require(labels.empty() || std::ssize(names) == classes, "'{}' has {} labels, but output '{}' has {} classes",
            labels_file, names.size(), ranking.output, classes);

    std::vector<double> row(static_cast<size_t>(classes));
    for (int64_t next = 0; next < scores.numel();) {
        for (double& score : row) score = load_element<double>(scores.dtype(), scores.data(), next++);
        ranking.rows.push_back(best_of(row, ranking.kind, static_cast<size_t>(count), names));
    }
}

}  // namespace muster::cli
