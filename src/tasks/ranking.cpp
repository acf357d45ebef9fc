#include "muster/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/integers.hpp"

namespace muster {
namespace {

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

int64_t class_count(const Tensor& scores) {
    const Shape& shape = scores.shape();
    if (shape.empty()) return 0;
    const Shape row = shape.rank() == 1 ? shape : shape.sub(1, shape.rank());
    const bool has_one_axis = std::ranges::count(row, 1) >= row.rank() - 1;
    return has_one_axis && is_float(scores.dtype()) ? row.numel() : 0;
}

std::vector<std::vector<Guess>> rank(const Tensor& scores, int count, ScoreKind kind,
                                     const std::vector<std::string>& labels) try {
    const int64_t classes = class_count(scores);
    require(classes > 0, "scores must be floats [rows, classes], not {}{}", scores.dtype(), scores.shape());
    require(count >= 1, "the number of guesses must be at least 1, not {}", count);
    // A blank line is a class without a name, unless the count shows that it is mere spacing.
    std::vector<std::string> names = labels;
    if (std::ssize(names) != classes) std::erase(names, "");
    require(labels.empty() || std::ssize(names) == classes, "there are {} labels, but the scores have {} classes",
            names.size(), classes);

    std::vector<std::byte> bytes(scores.nbytes());
    scores.read(bytes);
    std::vector<std::vector<Guess>> rows;
    std::vector<double> row(static_cast<size_t>(classes));
    for (int64_t next = 0; next < scores.numel();) {
        for (double& score : row) score = load_element<double>(scores.dtype(), bytes.data(), next++);
        rows.push_back(best_of(row, kind, static_cast<size_t>(count), names));
    }
    return rows;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("rank");
}

}  // namespace muster
