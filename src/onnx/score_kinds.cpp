// Interval arithmetic, back from an output. Besides Softmax and Sigmoid it finds their spelled-out forms, the mean of
// an ensemble, masked classes, and [1 - p, p].

#include "onnx/score_kinds.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "base/text.hpp"
#include "sys/input_file.hpp"

namespace muster::onnx {
namespace {

struct Bounds {
    double low = -INFINITY;
    double high = INFINITY;
    bool is_log = false;  ///< of probabilities

    /// The slack is for the epsilon in Log(p + 1e-7), and for a third in half precision.
    bool are_probabilities() const { return low >= -1e-3 && high <= 1 + 1e-3; }
};

Bounds hull(const Bounds& a, const Bounds& b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_log && b.is_log};
}

Bounds negated(const Bounds& x) { return {-x.high, -x.low}; }

Bounds sum_of(const Bounds& a, const Bounds& b) { return {a.low + b.low, a.high + b.high}; }

Bounds product_of(const Bounds& a, const Bounds& b) {
    const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
    const auto [low, high] =
        std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
    return {low, high};
}

Bounds reciprocal_of(const Bounds& x) { return x.low > 0 ? Bounds{1 / x.high, 1 / x.low} : Bounds{}; }

Bounds clipped(const Bounds& x, const Bounds& least, const Bounds& most) {
    return {std::min(std::max(x.low, least.low), most.low), std::min(std::max(x.high, least.high), most.high)};
}

Bounds exactly(double value) { return {value, value}; }

/// Large constants are not read.
Bounds bounds_of_constant(const FlatNode& node, WeightFinder& weights) {
    const op::Attributes::Content* number = node.attributes.find("value_float");
    if (const auto* real = std::get_if<double>(number)) return exactly(*real);
    const proto::Tensor* tensor = node.tensor;
    constexpr std::uint64_t most_bytes = 1 << 20;
    if (tensor == nullptr || stored_bytes(*tensor) == 0 || stored_bytes(*tensor) > most_bytes) return {};

    const std::shared_ptr<const op::Weight> weight = weights.find(*tensor);
    const std::vector<std::byte> elements = weight->file->read(weight->offset, weight->type.bytes());
    Bounds bounds{INFINITY, -INFINITY};
    for (int64_t i = 0; i < weight->type.shape.numel(); ++i)
        bounds = hull(bounds, exactly(load_element<double>(weight->type.dtype, elements.data(), i)));
    return bounds;
}

class BoundsFinder {
public:
    BoundsFinder(const FlatGraph& graph, WeightFinder& weights, BoundsFinder* outer = nullptr)
        : weights_(weights), outer_(outer), producers_(graph.variable_count) {
        for (const auto [inner, there] : graph.captures) captures_[inner] = there;
        for (const FlatNode& node : graph.nodes) {
            for (const int output : node.outputs) {
                if (output != absent) producers_[output] = &node;
            }
        }
    }

    Bounds of(int variable, int depth = 0) {
        constexpr int max_depth = 200;  // bounds the use of the stack
        if (variable == absent || depth > max_depth) return {};
        if (captures_.contains(variable)) return outer_->of(captures_[variable], depth + 1);
        if (producers_[variable] == nullptr) return {};
        if (const auto found = known_.find(variable); found != known_.end()) return found->second;
        const FlatNode& node = *producers_[variable];
        if (node.row->name == "If") return known_[variable] = of_branches(node, variable, depth + 1);
        const bool is_main_output = variable == node.outputs.front() || node.row->name == "Split";
        return known_[variable] = is_main_output ? of_node(node, depth + 1) : Bounds{};
    }

private:
    Bounds of_branches(const FlatNode& node, int variable, int depth) {
        const auto output = std::ranges::find(node.outputs, variable) - node.outputs.begin();
        const auto of_branch = [&](const FlatGraph& branch) {
            auto& finder = branches_[&branch];
            if (!finder) finder = std::make_unique<BoundsFinder>(branch, weights_, this);
            return finder->of(branch.outputs[output], depth);
        };
        return hull(of_branch(node.bodies.front()), of_branch(node.bodies.back()));
    }

    Bounds of_node(const FlatNode& node, int depth) {
        const auto is = [&](std::string_view names) {
            return std::ranges::count(split(names, ' '), node.row->name) > 0;
        };
        const auto has_input = [&](size_t i) { return i < node.inputs.size() && node.inputs[i] != absent; };
        const auto input = [&](size_t i) { return has_input(i) ? of(node.inputs[i], depth) : Bounds{}; };
        const auto fold = [&](size_t first, Bounds (*combine)(const Bounds&, const Bounds&)) {
            Bounds result = input(first);
            for (size_t i = first + 1; i < node.inputs.size(); ++i) result = combine(result, input(i));
            return result;
        };

        if (is("Softmax Sigmoid HardSigmoid Hardmax")) return {0, 1};
        if (is("LogSoftmax")) return {-INFINITY, 0, true};
        if (is("Constant")) return bounds_of_constant(node, weights_);
        if (is("Identity Cast CastLike Dropout Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Slice Split "
               "Gather GatherElements GatherND Compress TopK ReduceMean ReduceMax ReduceMin GlobalAveragePool "
               "GlobalMaxPool AveragePool MaxPool")) {
            return input(0);
        }
        if (is("Concat Mean Min Max")) return fold(0, hull);
        if (is("Where")) return fold(1, hull);
        if (is("Add Sum")) return fold(0, sum_of);
        if (is("Sub") && reduced_from(node.inputs[1], "ReduceLogSumExp") == node.inputs[0]) return {-INFINITY, 0, true};
        if (is("Sub")) return sum_of(input(0), negated(input(1)));
        if (is("Neg")) return negated(input(0));
        if (is("Mul")) {
            for (const size_t side : {0, 1}) {
                const FlatNode* factor = producers_[node.inputs[1 - side]];
                const bool divides = factor != nullptr && factor->row->name == "Reciprocal";
                if (divides && is_total_of(factor->inputs[0], node.inputs[side], depth)) return {0, 1};
            }
            return fold(0, product_of);
        }
        if (is("Reciprocal")) return reciprocal_of(input(0));
        if (is("Div") && is_total_of(node.inputs[1], node.inputs[0], depth)) return {0, 1};
        if (is("Div")) return product_of(input(0), reciprocal_of(input(1)));
        if (is("LpNormalization")) return {input(0).low >= 0 ? 0. : -1., 1};
        // Classes that are merged, and the members of an ensemble before the division, still add up to a probability.
        if (is("ReduceSum Sqrt")) return input(0).are_probabilities() ? Bounds{0, 1} : Bounds{};
        if (is("MatMul")) return input(0).are_probabilities() && input(1).are_probabilities() ? Bounds{0, 1} : Bounds{};
        if (is("Pow")) return input(0).are_probabilities() && input(1).low >= 0 ? Bounds{0, 1} : Bounds{};
        if (is("Exp")) return {std::exp(input(0).low), std::exp(input(0).high)};
        if (is("Log")) return input(0).are_probabilities() ? Bounds{-INFINITY, 0, true} : Bounds{};
        if (is("Tanh")) return {-1, 1};
        if (is("Relu")) return clipped(input(0), exactly(0), exactly(INFINITY));
        if (is("Clip")) {
            const auto limit = [&](size_t i, const char* name, double none) {
                const auto* given = std::get_if<double>(node.attributes.find(name));
                return has_input(i) ? input(i) : exactly(given != nullptr ? *given : none);
            };
            return clipped(input(0), limit(1, "min", -INFINITY), limit(2, "max", INFINITY));
        }
        return {};
    }

    /// The variable that `reduction` makes this one of, perhaps with its axes put back; or `absent`.
    int reduced_from(int variable, std::string_view reduction) const {
        const FlatNode* node = producers_[variable];
        for (const std::string_view view : {"Expand", "Reshape", "Unsqueeze"}) {
            if (node != nullptr && node->row->name == view) node = producers_[node->inputs[0]];
        }
        return node != nullptr && node->row->name == reduction ? node->inputs[0] : absent;
    }

    /// Whether `total` is at least the sum of `parts`, which are not negative. It may have an epsilon.
    bool is_total_of(int total, int parts, int depth) {
        if (of(parts, depth).low < 0) return false;
        if (reduced_from(total, "ReduceSum") == parts) return true;
        const FlatNode* node = producers_[total];
        const bool adds = node != nullptr && node->row->name == "Add";
        const bool raises = adds || (node != nullptr && (node->row->name == "Max" || node->row->name == "Clip"));
        if (!raises || node->inputs.size() < 2) return false;
        const auto is_sum = [&](size_t side) {
            return node->inputs[side] != absent && reduced_from(node->inputs[side], "ReduceSum") == parts &&
                   of(node->inputs[1 - side], depth).low >= 0;
        };
        return is_sum(0) || is_sum(1);
    }

    WeightFinder& weights_;
    BoundsFinder* outer_;
    std::unordered_map<int, int> captures_;
    std::unordered_map<const FlatGraph*, std::unique_ptr<BoundsFinder>> branches_;
    std::vector<const FlatNode*> producers_;  // by variable; null for an input
    std::unordered_map<int, Bounds> known_;
};

}  // namespace

std::vector<ScoreKind> score_kinds(const FlatGraph& graph, std::span<const int> variables, WeightFinder& weights) {
    BoundsFinder finder(graph, weights);
    std::vector<ScoreKind> kinds;
    for (const int variable : variables) {
        const Bounds bounds = finder.of(variable);
        kinds.push_back(bounds.is_log                ? ScoreKind::log_probabilities
                        : bounds.are_probabilities() ? ScoreKind::probabilities
                                                     : ScoreKind::logits);
    }
    return kinds;
}

}  // namespace muster::onnx
