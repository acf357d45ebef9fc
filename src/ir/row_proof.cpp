// The proof has two halves. The rules of the primitives show that a lowering for N rows applies one program to each
// row. Two lowerings then agree on every row if those programs are the same expression.

#include "ir/row_proof.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ir/row_program.hpp"

namespace muster::ir {
namespace {

constexpr CacheCapacity cached_verdicts{.entries = 256};

/// No fault if the value can be cut into rows somewhere, and otherwise the one that says most.
Fault fault_anywhere(RowProgram& program, int node, const Shape& shape, int64_t rows) {
    Fault fault = shape.numel() == 0 ? Fault::none : Fault::mixes_rows;
    for (int axis = 0; axis < shape.rank() && fault != Fault::none; ++axis) {
        const int64_t others = shape[axis] % rows == 0 ? shape[axis] / rows : 0;
        for (int64_t factor = 1; factor * factor <= others; ++factor) {
            if (others % factor != 0) continue;
            for (const int64_t inner : {factor, others / factor}) {
                const Fault found = program.term(node, {axis, inner}).fault;
                if (found == Fault::none) return found;
                fault = std::max(fault, found);
            }
        }
    }
    return fault;
}

/// Blames the first node on the way to an output whose result cannot be cut into rows anywhere.
Obstacle blame(const PrimitiveList& primitives, RowProgram& program, int output, int64_t rows) {
    const std::deque<PrimitiveList::Node>& nodes = primitives.nodes();
    std::vector<bool> is_needed(nodes.size());
    is_needed[output] = true;
    for (int id = output; id >= 0; --id) {
        for (const op::Value input : nodes[id].inputs) {
            if (input && is_needed[id]) is_needed[input.id()] = true;
        }
    }
    for (int id = 0; id <= output && rows > 1; ++id) {
        if (!is_needed[id] || !nodes[id].has_row_data) continue;
        const Fault fault = fault_anywhere(program, id, nodes[id].type.shape, rows);
        if (fault == Fault::none) continue;
        const std::string origin(nodes[id].origin);
        if (fault == Fault::undecided) return {origin + " may reach from one row of the batch to another", true};
        return {origin + (fault == Fault::mixes_rows ? " mixes the rows of the batch"
                                                     : " treats each row of the batch differently")};
    }
    const PrimitiveList::Node& node = nodes[output];
    return {fmt::format("{} gives an output of shape {}, whose first axis is not the batch of {}",
                        node.origin.empty() ? "an input" : node.origin, node.type.shape, rows)};
}

}  // namespace

/// The program for one row, as derived at one batch size.
struct RowProof::Derivation {
    /// Expressions keep the numbers that `known` gave them.
    Derivation(const Function& function, const std::vector<op::Type>& inputs, const std::vector<bool>& is_batched,
               const Evaluator& evaluator, int64_t batch_size, Numbering known)
        : rows(batch_size), numbering(std::move(known)) {
        try {
            PrimitiveList primitives(function, inputs, is_batched, evaluator);
            derive(primitives);
        } catch (const PrimitiveList::ReadsData& stop) {
            const auto& action = stop.node->action;
            const bool is_opaque = std::holds_alternative<Loop>(action) || std::holds_alternative<HostOp>(action);
            obstacle = {stop.node->label + (is_opaque ? " may reach from one row of the batch to another"
                                                      : " has a shape or a branch that depends on the data"),
                        true};
        } catch (const Error& error) {
            if (error.code() > ErrorCode::unsupported) throw;
            obstacle = {fmt::format("a batch of {} fails: {}", rows, error.what()), true};
        }
        if (obstacle) types.clear();
    }

    void derive(PrimitiveList& primitives) {
        const auto first_new = static_cast<int>(numbering.size());
        RowProgram program(primitives, rows, numbering);
        for (const int output : primitives.outputs()) {
            const Shape& shape = primitives.type_of(output).shape;
            const Term* term = !shape.empty() && shape[0] == rows ? &program.term(output, {0, 1}) : nullptr;
            if (term == nullptr || term->fault != Fault::none) {
                obstacle = blame(primitives, program, output, rows);
                return;
            }
            numbers.push_back(term->number);
            types.push_back(term->type);
        }
        for (const auto& [part, term] : program.terms()) {
            const PrimitiveList::Node& node = primitives.nodes()[part.first];
            if (term.number < first_new || !node.has_row_data || node.origin.empty()) continue;
            first_new_node = node.origin;
            break;
        }
    }

    int64_t rows;
    Numbering numbering;
    Obstacle obstacle;
    std::vector<int> numbers;  ///< of each output's expression
    std::vector<op::Type> types;
    std::string first_new_node = "an output";  ///< the first whose expression was not known before
};

RowProof::RowProof(const Function& function, std::vector<op::Type> inputs, std::vector<bool> is_batched,
                   const Evaluator& evaluator)
    : function_(function),
      inputs_(std::move(inputs)),
      is_batched_(std::move(is_batched)),
      evaluator_(evaluator),
      verdicts_(cached_verdicts) {
    int64_t rows = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!is_batched_.at(i)) continue;
        const Shape& shape = inputs_[i].shape;
        if (shape.empty() || (rows != 0 && shape[0] != rows) || shape[0] == 0)
            fail(ErrorCode::internal, "an input of shape {} does not hold the rows of a batch", shape);
        rows = shape[0];
    }
    if (rows == 0) fail(ErrorCode::internal, "no input holds the rows of a batch");
    whole_ = std::make_unique<const Derivation>(function_, inputs_, is_batched_, evaluator_, rows, Numbering{});
}

RowProof::~RowProof() = default;

const Obstacle& RowProof::obstacle() const { return whole_->obstacle; }
const std::vector<op::Type>& RowProof::row_outputs() const { return whole_->types; }

Obstacle RowProof::obstacle_to(int64_t rows) const {
    if (whole_->obstacle || rows == whole_->rows) return whole_->obstacle;
    require(rows >= 1, "a part of a batch has at least one row, not {}", rows);
    const std::string key = std::to_string(rows);
    if (const auto known = verdicts_.find(key)) return *known;

    std::vector<op::Type> inputs = inputs_;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (is_batched_[i]) inputs[i].shape[0] = rows;
    }
    Derivation part(function_, inputs, is_batched_, evaluator_, rows, whole_->numbering);
    if (!part.obstacle && (part.numbers != whole_->numbers || part.types != whole_->types)) {
        part.obstacle = {fmt::format("{} depends on the size of the batch: it differs between {} and {} rows",
                                     part.first_new_node, whole_->rows, rows)};
    }
    verdicts_.insert(key, std::make_shared<const Obstacle>(part.obstacle));
    return part.obstacle;
}

}  // namespace muster::ir
