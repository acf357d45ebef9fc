#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/comparison.hpp"

namespace muster::cli {

/// The saved values of `run --expect`.
class Expectation {
public:
    explicit Expectation(const RunArguments& options);

    /// What the model must compute for them. Empty stands for its own outputs.
    const std::vector<std::string>& outputs() const { return outputs_; }

    /// As a FileBatch has them.
    void add(const NamedTensors& batch);

    /// In the order in which the graph computes them. Notes the saved values that the run has none for.
    std::vector<Comparison> compare(std::vector<std::string>& notes) const;

    /// The first that differs, or that all agree.
    void print_verdict(const std::vector<Comparison>& comparisons) const;

private:
    std::string file_;
    std::optional<double> tolerance_;
    ModelSummary model_;
    NamedTensors saved_;
    std::vector<std::string> outputs_;
    std::map<std::string, std::vector<Tensor>> parts_;
};

}  // namespace muster::cli
