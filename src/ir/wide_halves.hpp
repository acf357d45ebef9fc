#pragma once

#include <deque>

#include "ir/lowering.hpp"

namespace muster::ir {

/// Ops compute half floats in f32, and end with a cast back. Seen through this builder they still take and give half
/// floats, but the builder underneath gets neither that cast nor the next op's cast to f32. So nothing overflows or is
/// rounded between ops, and the passes find the graph of an f32 model. `op::copy` does store half floats.
class WideHalves final : public op::Builder {
public:
    explicit WideHalves(op::Builder& inner) : inner_(inner) {}

    op::Builder& inner() const { return inner_; }
    op::Value wrap(const Variable& variable);
    Variable unwrap(op::Value value) const;

    op::Value add(op::Primitive primitive, std::span<const op::Value> inputs, const op::Type& result) override;
    op::Value literal(const op::Type& type, std::span<const std::byte> bytes) override;
    op::Value weight(const std::shared_ptr<const op::Weight>& weight) override;
    const op::Type& type_of(int id) const override { return entries_[id].type; }
    bool is_constant(int id) const override { return entries_[id].variable.stored.is_constant(); }
    std::vector<std::byte> read(int id) override { return inner_.read(entries_[id].variable.rounded().id()); }

private:
    struct Entry {
        Variable variable;
        op::Type type;
    };

    op::Builder& inner_;
    std::deque<Entry> entries_;
};

}  // namespace muster::ir
