#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "ir/primitive_list.hpp"
#include "ops/rows.hpp"

namespace muster {
class Key;
}

namespace muster::ir {

using op::Place;

/// Why a tensor has no part for each row. The later ones say more.
enum class Fault : std::uint8_t { none, mixes_rows, differs_by_row, undecided };

/// One row's part of a value, as an expression of that row's inputs. Parts with the same number have the same elements
/// in row-major order, whatever the batch size was.
struct Term {
    Fault fault = Fault::none;
    int number = -1;
    op::Type type;
    Constant constant;
};

/// The number of every expression met so far.
using Numbering = std::unordered_map<std::string, int>;

/// Derives what a lowered function does for one row, working back from the values that are asked for.
class RowProgram {
public:
    /// With one row there are no rules to apply: each value is its own part.
    RowProgram(PrimitiveList& primitives, int64_t rows, Numbering& numbering)
        : primitives_(primitives), rows_(rows), numbering_(numbering) {}

    const Term& term(int node, Place place);

    /// Every part that has been derived, in the order of the nodes.
    const std::map<std::pair<int, Place>, Term>& terms() const { return terms_; }

private:
    using Node = PrimitiveList::Node;

    /// Nothing until the parts that it is made of are known; those are added to `pending`.
    std::optional<Term> derive(int id, Place place, std::vector<std::pair<int, Place>>& pending);
    Term leaf(const Node& node, Place place, const op::Type& type);
    Term own_row_indices(const Node& indices, Place place, int64_t row_size);
    Term combine(const op::Primitive& primitive, const std::vector<const Term*>& inputs, const op::Type& type);
    Term literal(const op::Type& type, std::span<const std::byte> bytes);
    int number_of(const Key& key);

    PrimitiveList& primitives_;
    int64_t rows_;
    Numbering& numbering_;
    std::map<std::pair<int, Place>, Term> terms_;
};

}  // namespace muster::ir
