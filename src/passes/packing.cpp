// Lists the real tokens of all sentences one after another. Layers that treat each token alone run on that list, and
// what lies between them, such as attention, gets the padded form back.

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/padding.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;
using op::Values;

/// A shape with others in place of its first axes.
Shape with_leading(Shape leading, const Shape& shape, int replaced) {
    for (int axis = replaced; axis < shape.rank(); ++axis) leading.push_back(shape[axis]);
    return leading;
}

class Packer {
public:
    Packer(Graph& graph, const Padding& padding, int64_t capacity)
        : graph_(graph),
          padding_(padding),
          capacity_(capacity),
          lengths_(op::unsqueeze(padding.lengths, 1)),
          is_real_(op::binary(Function::less, op::arange(graph, padding.tokens), lengths_)) {
        // Padding repeats its sentence's last token, so no sentence ever reads another's.
        const Value token = op::binary(Function::min, op::arange(graph, padding.tokens), lengths_ - 1);
        const Value start = op::cumsum(lengths_, 0) - lengths_;
        const Value padded_start = op::positions_along(lengths_, 0) * static_cast<double>(padding.tokens);
        packed_rows_ = op::flatten(start + token);
        padded_rows_ = op::scatter_elements(op::full(graph, {capacity}, 0, DType::i64), packed_rows_,
                                            op::flatten(padded_start + token), 0);
    }

    Value rewrite(Value value) {
        if (const auto sink = padding_.sinks.find(value.id()); sink != padding_.sinks.end()) {
            if (sink->second == Padding::Sink::attention) return with_lengths(value);
            // Zero times whatever the padding now holds might not be zero.
            const Value product = graph_.add(node_of(value).primitive, node_of(value).inputs, value.type());
            return op::where(op::unsqueeze(is_real_, 2), product, op::scalar_like(product, 0));
        }
        if (!padding_.can_pack(value)) return {};
        const int leading = padding_.leading_axes(value);
        const Shape shape = with_leading(leading == 1 ? Shape{capacity_} : Shape{1, capacity_}, value.shape(), leading);
        const Value rows = op::reshape(packed(value, leading, shape), with_leading({capacity_}, shape, leading));
        const Value padded = op::reshape(op::gather(rows, packed_rows_, 0), value.shape());
        rows_[padded.id()] = rows;
        return padded;
    }

private:
    Value packed(Value value, int leading, const Shape& shape) {
        Values inputs = node_of(value).inputs;
        if (made_by<op::Reshape>(value) != nullptr) {
            const bool is_flat = inputs[0].size(0) == padding_.sentences * padding_.tokens;
            return op::reshape(rows_of(inputs[0], is_flat ? 1 : 2), shape);
        }
        const bool is_map = made_by<op::Map>(value) != nullptr;
        for (size_t i = 0; i < inputs.size(); ++i) {
            const bool has_tokens = is_map || i == 0 || (is_matmul(value) && i == op::matmul_residual);
            if (!inputs[i] || !has_tokens) continue;
            const Shape given = with_rank(inputs[i], value.rank()).shape();
            if (given.sub(0, leading).numel() == 1) continue;  // it is the same for all
            const Value whole = op::expand(inputs[i], with_leading(value.shape().sub(0, leading), given, leading));
            inputs[i] = op::reshape(rows_of(whole, leading), with_leading(shape.sub(0, leading), given, leading));
        }
        const Value result = graph_.add(node_of(value).primitive, inputs, {value.dtype(), shape});
        graph_.pass_on_origins(value, result);
        return result;
    }

    /// With a first axis of `capacity`, in place of the leading ones.
    Value rows_of(Value padded, int leading) {
        Value& rows = rows_[padded.id()];
        if (!rows) rows = op::gather(op::flatten(padded, 0, leading - 1), padded_rows_, 0);
        return rows;
    }

    /// A query that is padding sees no key, and so costs next to nothing.
    Value with_lengths(Value attention) {
        const bool has_padded_queries = padding_.padded.contains(attention.id());
        const Value by_sentence =
            has_padded_queries ? op::where(is_real_, lengths_, op::scalar_like(lengths_, 0)) : lengths_;
        const Value repeated =
            op::expand(op::unsqueeze(by_sentence, 1),
                       {padding_.sentences, attention.size(0) / padding_.sentences, by_sentence.size(1)});
        Shape shape = Shape::filled(attention.rank(), 1);
        shape[0] = attention.size(0);
        shape[attention.rank() - 2] = by_sentence.size(1);
        Values inputs = node_of(attention).inputs;
        inputs[op::attention_lengths] = op::reshape(repeated, shape);
        return graph_.add(node_of(attention).primitive, inputs, attention.type());
    }

    Graph& graph_;
    const Padding& padding_;
    int64_t capacity_;
    Value lengths_;                        // [sentences, 1]
    Value is_real_;                        // [sentences, tokens]
    Value packed_rows_;                    // where each padded token is in the list
    Value padded_rows_;                    // and where each of the list comes from
    std::unordered_map<int, Value> rows_;  // by the id of the padded form
};

}  // namespace

void pack_tokens(Graph& graph, const Padding& padding, int64_t capacity) {
    Packer packer(graph, padding, capacity);
    graph.rewrite([&](Graph&, Value value) { return packer.rewrite(value); });
}

}  // namespace muster::passes
