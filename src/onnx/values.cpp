#include "onnx/values.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace muster::onnx {
namespace {

/// Levenshtein's.
size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i < row.size(); ++i) {
            const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

/// The few names that are a slip of the keyboard away from `wrong`, or that contain it.
std::string near_misses(const proto::Graph& graph, std::string_view wrong) {
    constexpr size_t longest = 300;
    constexpr size_t most = 3;
    const std::string wanted = lower_case(wrong);
    std::set<std::pair<size_t, std::string_view>> found;
    const auto consider = [&](std::string_view name) {
        if (name.empty() || std::max(name.size(), wanted.size()) > longest) return;
        const std::string known = lower_case(name);
        const size_t distance = edit_distance(known, wanted);
        if (distance <= (wanted.size() + 1) / 4 || known.find(wanted) != std::string::npos)
            found.emplace(distance, name);
    };
    for (const proto::Node& node : graph.nodes) {
        consider(node.name);
        std::ranges::for_each(node.outputs, consider);
    }
    std::vector<std::string_view> names;
    for (auto next = found.begin(); next != found.end() && names.size() < most; ++next) names.push_back(next->second);
    return names.empty() ? "" : fmt::format(" (did you mean '{}'?)", fmt::join(names, "' or '"));
}

std::vector<std::string> matching_values(const proto::Graph& graph, const auto& matches) {
    std::vector<std::string> values;
    for (const proto::Node& node : graph.nodes) {
        const bool takes_all = !node.name.empty() && matches(node.name);
        for (const std::string_view output : node.outputs) {
            if (!output.empty() && (takes_all || matches(output))) values.emplace_back(output);
        }
    }
    return values;
}

}  // namespace

std::vector<std::string> find_values(const proto::Graph& graph, const FlatModel& flat,
                                     std::span<const std::string> names) {
    std::vector<std::string> values;
    for (const std::string& name : names) {
        std::vector<std::string> found;
        if (flat.variables.contains(name)) found = {name};
        if (found.empty()) found = matching_values(graph, [&](std::string_view known) { return known == name; });
        if (found.empty()) {
            found = matching_values(graph, [&](std::string_view known) {
                return fnmatch(name.c_str(), std::string(known).c_str(), FNM_NOESCAPE) == 0;
            });
        }
        if (found.empty()) {
            fail(ErrorCode::invalid_argument, "has no value named '{}'{}; 'muster inspect --values' lists them", name,
                 near_misses(graph, name));
        }
        std::ranges::move(found, std::back_inserter(values));
    }
    return values;
}

}  // namespace muster::onnx
