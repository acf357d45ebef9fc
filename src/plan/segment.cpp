#include "plan/segment.hpp"

#include <algorithm>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "ops/reducing.hpp"
#include "passes/padding.hpp"
#include "passes/passes.hpp"
#include "plan/compile.hpp"

namespace muster::plan {

using ir::absent;
using op::Value;

/// One segment while its nodes are lowered.
class SegmentPlanner::Draft {
public:
    Draft(SegmentPlanner& planner, const Frame& frame, bool may_read)
        : planner_(planner),
          nodes_(planner.function_.nodes),
          variables_(planner.variables_),
          frame_(frame),
          may_read_(may_read),
          id_(++planner.segments_),
          graph_(planner.target_.constants) {}

    Segment plan(size_t start, std::optional<int64_t> most_tokens) && {
        for (segment_.end = start; segment_.end < nodes_.size(); ++segment_.end) {
            check_cancelled();
            const Node& node = nodes_[segment_.end];
            if (node.is_leaf()) continue;
            if (!add(node)) break;
            note_added(node);
        }
        leave();

        Target& target = planner_.target_;
        passes::optimize_layers(graph_, target.device, target.options);
        // A card would have to wait for the census.
        const bool may_pack = target.device.is_host() && target.options.precision != Precision::strict;
        const std::optional<passes::Padding> padding = may_pack ? passes::find_padding(graph_) : std::nullopt;
        if (most_tokens) passes::pack_tokens(graph_, padding.value(), *most_tokens);
        segment_.program = compiled(is_final() ? InputUse::read : InputUse::consume);
        if (padding && !most_tokens) {
            graph_.clear_outputs();
            graph_.add_output(op::reduce(op::Function::add, padding->lengths, {0}));
            segment_.census = {compiled(InputUse::read), padding->sentences * padding->tokens};
        }
        return std::move(segment_);
    }

private:
    using Node = ir::Function::Node;
    using Callback = std::shared_ptr<const ir::Callback>;

    Program compiled(InputUse use) {
        graph_.rewrite(&passes::fuse_maps);
        return compile(graph_, {planner_.target_.device, planner_.target_.options, tensors_, use});
    }

    bool is_last() const { return segment_.end == nodes_.size(); }
    bool is_final() const { return is_last() && planner_.role_ == Role::main; }
    bool is_leaf(int variable) const { return variable != absent && planner_.uses_[variable].leaf != absent; }
    bool is_known(int variable) const { return planner_.marks_[variable].segment == id_; }

    void lower(const Node& node) {
        ir::lower_node(graph_, node, variables_, [&](const Node& each) { graph_.set_origin(each.label); });
    }

    /// Gives variables their values from leaves and registers. False if one holds a list.
    bool enter(std::span<const int> variables) {
        for (const int variable : variables) {
            if (variable == absent || is_known(variable)) continue;
            if (is_leaf(variable)) {
                lower(nodes_[planner_.uses_[variable].leaf]);
            } else {
                segment_.reads.push_back(variable);
                if (frame_[variable].is_list()) return false;
                variables_[variable] = {value_in_register(variable), frame_[variable].stands_for};
            }
            planner_.marks_[variable] = {id_};
        }
        return true;
    }

    Value value_in_register(int variable) {
        const Register& given = frame_[variable];
        if (given.folded) return graph_.add_constant(given.folded->constant);
        const StridedTensor* tensor = given.tensor();
        if (tensor == nullptr) return {};
        segment_.inputs.push_back(variable);
        tensors_.push_back(tensor);
        return graph_.add_input(static_cast<int>(tensors_.size()) - 1, {tensor->dtype, tensor->shape()});
    }

    /// False if the segment must end before the node.
    bool add(const Node& node) {
        if (std::holds_alternative<ir::Op>(node.action)) return add_op(node);
        if (std::holds_alternative<ir::Write>(node.action) || std::holds_alternative<Callback>(node.action))
            return add_effect(node);
        segment_.is_interpreted = !std::holds_alternative<ir::If>(node.action) || !inline_branch(node);
        return !segment_.is_interpreted;
    }

    bool add_op(const Node& node) {
        require(enter(node.inputs), "[{}] takes tensors, not a sequence", node.label);
        for (;;) {
            try {
                lower(node);
                return true;
            } catch (const ir::NeedsData& stop) {
                // What came before should not be planned again for each content.
                if (has_nodes_) return false;
                if (!may_read_) throw;
                if (!read_contents(stop.value))
                    fail(ErrorCode::internal, "[{}] reads data it was not given", node.label);
            }
        }
    }

    /// Makes constants of the inputs from which the first node computed `wanted`.
    bool read_contents(Value wanted) {
        bool has_read = false;
        for (const Value value : graph_.ancestry({wanted})) {
            const int index = graph_[value].input_index;
            if (index < 0) continue;
            const int variable = segment_.inputs[index];
            variables_[variable].stored =
                graph_.literal(value.type(), graph_.constants().evaluator().read(*tensors_[index]));
            segment_.contents.push_back(variable);
            has_read = true;
        }
        return has_read;
    }

    /// What a branch emits before it turns out to need data is never used.
    bool inline_branch(const Node& node) try {
        if (!enter(std::span(node.inputs).first(1))) return false;
        if (!enter(ir::branch_inputs(node, ir::known_condition(node, variables_)))) return false;
        lower(node);
        return true;
    } catch (const ir::NeedsData&) {
        return false;
    }

    bool add_effect(const Node& node) {
        for (const int variable : std::span(assigned_).subspan(pinned_)) {
            Value& value = variables_[variable].stored;
            if (planner_.is_needed_from(segment_.end, variable) && !value.is_constant()) value = graph_.pin(value);
        }
        pinned_ = assigned_.size();
        enter(node.inputs);
        graph_.set_origin(node.label);
        if (const auto* callback = std::get_if<Callback>(&node.action)) {
            graph_.add_callback(*callback);
        } else {
            graph_.add_write(variables_[node.inputs[0]].stored, variables_[node.inputs[1]].stored);
        }
        return true;
    }

    void note_added(const Node& node) {
        has_nodes_ = true;
        for (const int variable : node.inputs) {
            if (variable == absent || planner_.is_needed_from(segment_.end + 1, variable)) continue;
            const bool is_own = is_known(variable) && planner_.marks_[variable].is_assigned;
            if (!is_own && !is_leaf(variable)) segment_.last_uses.push_back(variable);
        }
        for (const int variable : node.outputs) note_assigned(variable);
    }

    void note_assigned(int variable) {
        if (variable == absent || (is_known(variable) && planner_.marks_[variable].is_assigned)) return;
        planner_.marks_[variable] = {id_, true};
        assigned_.push_back(variable);
    }

    void leave() {
        // The interpreter cannot lower leaves.
        if (is_last() || segment_.is_interpreted) {
            for (const int variable : is_last() ? planner_.function_.outputs : nodes_[segment_.end].inputs) {
                if (is_leaf(variable) && enter({&variable, 1})) note_assigned(variable);
            }
        }
        const bool rounds = is_last() && planner_.role_ != Role::branch;
        for (const int variable : assigned_) {
            if (!planner_.is_needed_from(segment_.end, variable)) continue;
            const auto [value, stands_for] =
                rounds ? ir::Variable{variables_[variable].rounded()} : variables_[variable];
            Segment::LiveOut& live =
                segment_.live_outs.emplace_back(Segment::LiveOut{variable, -1, nullptr, stands_for});
            if (!value) continue;
            if (value.is_constant() && !is_final()) {
                live.folded = std::make_shared<Folded>(graph_[value].constant);
                continue;
            }
            live.output = static_cast<int>(graph_.outputs().size());
            if (is_final()) live.result = planner_.uses_[variable].result;
            graph_.add_output(value);
        }
    }

    SegmentPlanner& planner_;
    const std::vector<Node>& nodes_;
    ir::Variables& variables_;
    const Frame& frame_;
    bool may_read_;
    std::uint64_t id_;

    ir::Graph graph_;
    Segment segment_;
    std::vector<const StridedTensor*> tensors_;  // the program's inputs
    std::vector<int> assigned_;
    size_t pinned_ = 0;  // of those, as many as came before the last effect
    bool has_nodes_ = false;
};

SegmentPlanner::SegmentPlanner(const ir::Function& function, Role role, Target& target)
    : function_(function),
      role_(role),
      target_(target),
      uses_(function.variable_count),
      variables_(function.variable_count),
      marks_(function.variable_count) {
    for (size_t index = 0; index < function.nodes.size(); ++index) {
        const ir::Function::Node& node = function.nodes[index];
        for (const int variable : node.inputs) {
            if (variable != absent) uses_[variable].end = index + 1;
        }
        for (const int variable : node.outputs) {
            if (variable != absent && node.is_leaf()) uses_[variable].leaf = static_cast<int>(index);
        }
    }
    for (int position = static_cast<int>(function.outputs.size()) - 1; position >= 0; --position) {
        if (function.outputs[position] == absent) continue;
        uses_[function.outputs[position]].end = SIZE_MAX;
        uses_[function.outputs[position]].result = position;
    }
}

Segment SegmentPlanner::plan(size_t start, const Frame& frame, bool may_read, std::optional<int64_t> most_tokens) {
    return Draft(*this, frame, may_read).plan(start, most_tokens);
}

}  // namespace muster::plan
