#include "onnx/padded/padded.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/cancellation.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/padded/site.hpp"

namespace muster::onnx {
namespace padded {
namespace {

using Node = ir::Function::Node;

/// One call of a function.
class Scope {
public:
    Scope(op::Builder& builder, Length& length, const ir::Function& function)
        : builder_(builder),
          length_(length),
          function_(function),
          fixed_(static_cast<size_t>(function.variable_count)) {}

    std::vector<Ranged> lower(const std::vector<Ranged>& inputs) {
        assign(function_.inputs, inputs);
        for (const Node& node : function_.nodes) {
            check_cancelled();
            try {
                lower(node);
            } catch (const ir::NeedsData&) {
                refuse(fmt::format("{} needs the data itself to be planned", node.label));
            } catch (const Error& error) {
                if (error.code() != ErrorCode::invalid_argument) throw;
                refuse(fmt::format("at some lengths, {}", error.what()));
            }
        }
        return values_of(function_.outputs);
    }

private:
    std::vector<Ranged> values_of(std::span<const int> variables) const {
        std::vector<Ranged> values;
        for (const int variable : variables) {
            const auto found = varying_.find(variable);
            values.push_back(found != varying_.end()  ? found->second
                             : variable == ir::absent ? Ranged()
                                                      : fixed_[variable]);
        }
        return values;
    }

    void assign(std::span<const int> variables, const std::vector<Ranged>& values) {
        for (size_t i = 0; i < values.size(); ++i) {
            if (variables[i] == ir::absent) continue;
            if (values[i].kind == Ranged::Kind::fixed) {
                fixed_[variables[i]] = values[i].high;
            } else {
                varying_[variables[i]] = values[i];
            }
        }
    }

    void lower(const Node& node) {
        if (std::ranges::none_of(node.inputs, [&](int input) { return varying_.contains(input); }))
            return ir::lower_node(builder_, node, fixed_, [&](const Node& each) { builder_.set_origin(each.label); });

        if (const auto* choice = std::get_if<ir::If>(&node.action)) {
            if (varying_.contains(node.inputs[0])) throw ir::NeedsData{};
            const bool condition = ir::known_condition(node, fixed_);
            Scope branch(builder_, length_, *choice->branches[condition ? 0 : 1]);
            return assign(node.outputs, branch.lower(values_of(ir::branch_inputs(node, condition))));
        }
        const Lowering* lowering = lowering_of(node);
        if (lowering == nullptr) refuse(fmt::format("{} takes a tensor that grows with the cache", node.label));
        builder_.set_origin(node.label);
        const Site site{builder_, node, *lowering, length_, values_of(node.inputs)};
        try {
            const std::optional<Ranged> sizes = fold_sizes(site);
            assign(node.outputs, sizes ? std::vector{*sizes} : apply_rule(site));
        } catch (const Unpaddable& refusal) {
            refuse(fmt::format("{} {}", node.label, refusal.reason));
        }
    }

    op::Builder& builder_;
    Length& length_;
    const ir::Function& function_;
    ir::Variables fixed_;
    std::unordered_map<int, Ranged> varying_;
};

Values lower_padded(const ir::Function& function, const Growth& growth, op::Builder& builder,
                    std::span<const Value> given) {
    const int64_t fresh = given[growth.tokens].size(1);
    const int64_t capacity = given[growth.caches[0].input].size(growth.caches[0].axis);
    Length length(given.back(), capacity, fresh + 1);

    std::vector<Ranged> inputs;
    for (const Value value : given.first(given.size() - 1)) inputs.emplace_back(ir::Variable{value});
    const auto grow = [&](size_t input, int64_t axis, int64_t less_by) {
        const auto cut = [&](int64_t positions) {
            return ir::Variable{slice(given[input], axis, 0, positions - less_by)};
        };
        inputs[input] = {Ranged::Kind::padded, cut(length.most), cut(length.least)};
    };
    for (const Growth::Cache& cache : growth.caches) {
        grow(cache.input, cache.axis, fresh);
        inputs[cache.input].buffer = given[cache.input];
    }
    if (growth.mask) grow(*growth.mask, -1, 0);
    if (const auto flag = growth.has_past)
        inputs[*flag] = ir::Variable{full(builder, given[*flag].shape(), 1, DType::boolean)};

    std::vector<Ranged> outputs = Scope(builder, length, function).lower(inputs);
    for (const Growth::Cache& cache : growth.caches) {
        Ranged& present = outputs[cache.output];
        if (present.growing_axes() != Shape{cache.axis} || present.high.stored.shape() != given[cache.input].shape() ||
            present.low.stored.size(cache.axis) != length.least)
            refuse(fmt::format("output number {} is not its past and the new positions", cache.output + 1));
        present = present.high;
    }
    Values results;
    for (const Ranged& output : outputs) {
        if (output.kind == Ranged::Kind::padded || !output.high.stored)
            refuse(fmt::format("output number {} has no fixed shape", results.size() + 1));
        results.push_back(length.as_data(output).high.rounded());
    }
    return results;
}

}  // namespace
}  // namespace padded

ir::Function padded_function(std::shared_ptr<const ir::Function> function, Growth growth) {
    ir::Function result{0, std::vector<int>(function->inputs.size() + 1), std::vector<int>(function->outputs.size())};
    std::iota(result.inputs.begin(), result.inputs.end(), 0);
    std::iota(result.outputs.begin(), result.outputs.end(), result.inputs.size());
    result.variable_count = static_cast<int>(result.inputs.size() + result.outputs.size());
    const auto lower = [function = std::move(function), growth = std::move(growth)](op::Builder& builder,
                                                                                    std::span<const Value> given) {
        return padded::lower_padded(*function, growth, builder, given);
    };
    result.nodes.push_back({"the padded decoder", result.inputs, result.outputs, ir::Op{lower}});
    return result;
}

bool appends_by_row(const ir::Function& function) {
    return std::ranges::any_of(function.nodes, [](const ir::Function::Node& node) {
        if (const auto* choice = std::get_if<ir::If>(&node.action))
            return appends_by_row(*choice->branches[0]) || appends_by_row(*choice->branches[1]);
        const Lowering* lowering = lowering_of(node);
        return lowering != nullptr && lowering->row->name == "GroupQueryAttention";
    });
}

}  // namespace muster::onnx
