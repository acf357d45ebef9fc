// The proof has two halves. The rules of the primitives show that a lowering for N rows applies one program to each
// row. Two lowerings then agree on every row if those programs are the same expression.

#include "graph/rows.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/rows/row_program.hpp"

namespace muster::graph {
namespace {

using rows::Fault;
using rows::Lowering;
using rows::RowProgram;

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

/// Blames the first step on the way to an output whose result cannot be cut into rows anywhere.
Obstacle blame(const Source& source, const Lowering& lowering, RowProgram& program, int output, int64_t rows) {
    const std::deque<Lowering::Node>& nodes = lowering.nodes();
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
        const std::string& step = source.steps[nodes[id].step].label;
        if (fault == Fault::undecided) return {step + " may reach from one row of the batch to another", true};
        return {step + (fault == Fault::mixes_rows ? " mixes the rows of the batch"
                                                   : " treats each row of the batch differently")};
    }
    const Lowering::Node& node = nodes[output];
    return {fmt::format("{} gives an output of shape {}, whose first axis is not the batch of {}",
                        node.step < 0 ? "an input" : source.steps[node.step].label, node.type.shape, rows)};
}

}  // namespace

/// The program for one row, as derived at one batch size.
struct RowProof::Derivation {
    /// Expressions keep the numbers that `known` gave them.
    Derivation(const Source& source, const std::vector<op::Type>& inputs, const std::vector<bool>& is_batched,
               int64_t batch_size, rows::Numbering known)
        : rows(batch_size), numbering(std::move(known)) {
        try {
            Lowering lowering(source, inputs, is_batched);
            derive(source, lowering);
        } catch (const Lowering::ReadsData& stop) {
            obstacle = {source.steps[stop.step].label + " has a shape or a branch that depends on the data", true};
        } catch (const Error& error) {
            if (error.code() > ErrorCode::unsupported) throw;
            obstacle = {fmt::format("a batch of {} fails: {}", rows, error.what()), true};
        }
        if (obstacle) types.clear();
    }

    void derive(const Source& source, Lowering& lowering) {
        const auto first_new = static_cast<int>(numbering.size());
        RowProgram program(lowering, rows, numbering);
        for (const int output : lowering.outputs()) {
            const Shape& shape = lowering.type_of(output).shape;
            const rows::Term* term = !shape.empty() && shape[0] == rows ? &program.term(output, {0, 1}) : nullptr;
            if (term == nullptr || term->fault != Fault::none) {
                obstacle = blame(source, lowering, program, output, rows);
                return;
            }
            numbers.push_back(term->number);
            types.push_back(term->type);
        }
        for (const auto& [part, term] : program.terms()) {
            const Lowering::Node& node = lowering.nodes()[part.first];
            if (term.number < first_new || !node.has_row_data || node.step < 0) continue;
            first_new_step = source.steps[node.step].label;
            break;
        }
    }

    int64_t rows;
    rows::Numbering numbering;
    Obstacle obstacle;
    std::vector<int> numbers;  ///< of each output's expression
    std::vector<op::Type> types;
    std::string first_new_step = "an output";  ///< the first whose expression was not known before
};

RowProof::RowProof(const Source& source, std::vector<op::Type> inputs, std::vector<bool> is_batched)
    : source_(source), inputs_(std::move(inputs)), is_batched_(std::move(is_batched)), verdicts_(cached_verdicts) {
    int64_t rows = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!is_batched_.at(i)) continue;
        const Shape& shape = inputs_[i].shape;
        if (shape.empty() || (rows != 0 && shape[0] != rows) || shape[0] == 0)
            fail(ErrorCode::internal, "an input of shape {} does not hold the rows of a batch", shape);
        rows = shape[0];
    }
    if (rows == 0) fail(ErrorCode::internal, "no input holds the rows of a batch");
    whole_ = std::make_unique<const Derivation>(source_, inputs_, is_batched_, rows, rows::Numbering{});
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
    Derivation part(source_, inputs, is_batched_, rows, whole_->numbering);
    if (!part.obstacle && (part.numbers != whole_->numbers || part.types != whole_->types)) {
        part.obstacle = {fmt::format("{} depends on the size of the batch: it differs between {} and {} rows",
                                     part.first_new_step, whole_->rows, rows)};
    }
    verdicts_.insert(key, std::make_shared<const Obstacle>(part.obstacle));
    return part.obstacle;
}

}  // namespace muster::graph
