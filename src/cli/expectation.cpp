#include "cli/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/value_info.hpp"
#include "muster/io.hpp"
#include "muster/ops.hpp"

namespace muster::cli {

Expectation::Expectation(const RunArguments& options)
    : file_(options.expect.value()),
      tolerance_(options.tolerance),
      model_(inspect(options.model)),
      saved_(load_tensors(file_)),
      outputs_(options.model_options.outputs) {
    // One file may hold both the inputs and what is expected of them.
    for (const ValueInfo& input : model_.inputs) saved_.erase(input.name);
    if (!outputs_.empty() || saved_.contains("")) return;
    for (const GraphValue& value : model_.values) {
        if (saved_.contains(value.info.name)) outputs_.push_back(value.info.name);
    }
    require(!outputs_.empty(), "'{}' holds no value that the model computes; 'muster inspect --values' lists them",
            file_);
    // The model's own outputs stay, so that it takes the same inputs and gives the same results as without --expect.
    std::vector<std::string> own;
    for (const ValueInfo& output : model_.outputs) own.push_back(output.name);
    outputs_.insert(outputs_.begin(), own.begin(), own.end());
}

void Expectation::add(const NamedTensors& batch) {
    if (saved_.contains("")) {
        require(batch.size() == 1, "'{}' does not say which of {} outputs it is; name that with --output", file_,
                batch.size());
        saved_ = {{batch.begin()->first, saved_.at("")}};
    }
    for (const auto& [name, part] : batch) {
        if (saved_.contains(name)) parts_[name].push_back(part);
    }
    require(!parts_.empty(), "'{}' holds none of the values that --output names", file_);
}

std::vector<Comparison> Expectation::compare(std::vector<std::string>& notes) const {
    std::map<std::string_view, size_t> positions;
    for (const GraphValue& value : model_.values) positions.emplace(value.info.name, positions.size() + 1);
    std::vector<Comparison> comparisons;
    std::vector<std::string> others;
    for (const auto& [name, expected] : saved_) {
        const auto parts = parts_.find(name);
        if (parts == parts_.end()) {
            others.push_back(name);
        } else {
            const Tensor actual = parts->second.size() == 1 ? parts->second.front() : ops::cat(parts->second);
            comparisons.emplace_back(name, actual, expected, tolerance_);
        }
    }
    std::ranges::stable_sort(comparisons, {}, [&](const Comparison& each) { return positions[each.name]; });
    if (!others.empty()) {
        notes.push_back(
            fmt::format("{} saved values were not compared, as the run has none of their names, such as '{}'",
                        others.size(), others.front()));
    }
    return comparisons;
}

void Expectation::print_verdict(const std::vector<Comparison>& comparisons) const {
    const auto first = std::ranges::find_if_not(comparisons, &Comparison::agrees);
    if (first == comparisons.end()) {
        return print(Table{{"agree", fmt::format("{0} of {0} values, with an error of at most {1:.2g}",
                                                 comparisons.size(), largest_error(comparisons))}});
    }
    const auto agreeing = std::ranges::count_if(comparisons, &Comparison::agrees);
    print(Table{{"first to differ", value_in_words(first->name, model_.values)},
                {"", first->in_words()},
                {"agree", fmt::format("{} of {} values", agreeing, comparisons.size())}});
}

}  // namespace muster::cli
