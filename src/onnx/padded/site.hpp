#pragma once

// What the rules for padded values work with.

#include <map>

#include "ir/lowering.hpp"
#include "onnx/operator.hpp"

namespace muster::onnx::padded {

[[noreturn]] void refuse(std::string reason);

/// A variable at the greatest length and at the least. Whatever differs between the two is affine in the length.
struct Ranged {
    enum class Kind : std::uint8_t {
        fixed,   ///< `high` is right at every length
        sizes,   ///< both are constant integers of one shape
        padded,  ///< their shapes differ; `high` is right as far as the true shape goes, and `low` only shows its shape
    };

    Ranged() = default;
    Ranged(const ir::Variable& variable) : high(variable), low(variable) {}
    Ranged(Kind its_kind, const ir::Variable& at_most, const ir::Variable& at_least)
        : kind(its_kind), high(at_most), low(at_least) {}

    bool grows(int64_t axis) const { return high.stored.size(axis) != low.stored.size(axis); }
    Shape growing_axes() const;

    Kind kind = Kind::fixed;
    ir::Variable high;
    ir::Variable low;
    Value buffer;  ///< for a past: all of the cache, which has room for the new positions
};

/// The number of positions.
class Length {
public:
    Length(Value given, int64_t at_most, int64_t at_least) : most(at_most), least(at_least), given_(given) {}

    /// The int64 that has these values at the two ends. It is the same Value each time, which the passes rely on.
    Value between(int64_t high, int64_t low);

    Value size_of(const Ranged& x, int64_t axis) { return between(x.high.stored.size(axis), x.low.stored.size(axis)); }

    /// Sizes as data. Anything else stays as it is.
    Ranged as_data(const Ranged& x);

    /// Throws unless whole numbers lie between them at every length.
    int64_t slope(int64_t high, int64_t low) const;

    const int64_t most;
    const int64_t least;

private:
    Value given_;
    std::map<std::pair<int64_t, int64_t>, Value> known_;
};

/// A node with an input that is not fixed.
struct Site {
    std::string_view name() const { return lowering.row->name; }
    const Ranged& operator[](size_t input) const;

    /// The node's outputs for other inputs.
    ir::Variables lower(ir::Variables given, Value key_length = {}) const;
    ir::Variables all(ir::Variable Ranged::* end) const;

    op::Builder& builder;
    const ir::Function::Node& node;
    const Lowering& lowering;
    Length& length;
    std::vector<Ranged> inputs;
};

/// Whether a name is among some that spaces part.
bool is_among(std::string_view name, std::string_view names);

/// The result of a node that only does arithmetic on sizes, or reads them; nothing for any other.
std::optional<Ranged> fold_sizes(const Site& site);

/// The outputs of any other node. Throws Unpaddable if no rule fits.
std::vector<Ranged> apply_rule(Site site);

}  // namespace muster::onnx::padded
