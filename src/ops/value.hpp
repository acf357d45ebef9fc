#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>
#include "ops/type.hpp"

namespace muster {
class InputFile;
}

namespace muster::op {

class Builder;
struct Primitive;

/// A tensor that a program will compute. Its type is known at once; its elements are not, unless it is constant.
/// A default-made value stands for an absent optional input.
class Value {
public:
    Value() = default;
    Value(Builder& builder, int id) : builder_(&builder), id_(id) {}

    explicit operator bool() const { return builder_ != nullptr; }

    /// Throws for an absent value.
    Builder& builder() const;
    int id() const { return id_; }

    const Type& type() const;
    DType dtype() const { return type().dtype; }
    const Shape& shape() const { return type().shape; }
    int rank() const { return shape().rank(); }

    /// The size of an axis, which may be negative; throws if there is no such axis.
    int64_t size(int64_t axis) const;

    /// Whether it derives only from weights and shapes, so that reading it costs nothing at run time.
    bool is_constant() const;

    /// The elements in row-major order, converted. Reading a value that is not constant is allowed, but splits the
    /// program there and plans the rest anew for every different content. Do not catch what these throw.
    Ints read_integers() const;
    std::vector<double> read_reals() const;

    /// The same for a value that must have exactly one element.
    int64_t read_integer() const;
    double read_real() const;

    friend bool operator==(const Value&, const Value&) = default;

private:
    Builder* builder_ = nullptr;
    int id_ = -1;
};

using Values = std::vector<Value>;

/// Null for those that are absent.
std::vector<const Type*> types_of(std::span<const Value> values);

/// Row-major elements somewhere in a file, aligned or not. Programs for all shapes share what is made of them.
struct Weight {
    Type type;
    std::shared_ptr<const InputFile> file;
    std::uint64_t offset = 0;
};

/// Receives the primitives that ops are made of. Use `emit` and the functions that are built on it, not `add`.
class Builder {
public:
    Builder() = default;
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;
    virtual ~Builder() = default;

    virtual Value add(Primitive primitive, std::span<const Value> inputs, const Type& result) = 0;

    /// Copies row-major elements.
    virtual Value literal(const Type& type, std::span<const std::byte> bytes) = 0;
    virtual Value weight(const std::shared_ptr<const Weight>& weight) = 0;

    /// The reference stays valid for the builder's life.
    virtual const Type& type_of(int id) const = 0;
    virtual bool is_constant(int id) const = 0;
    virtual std::vector<std::byte> read(int id) = 0;

    /// Names the node that values added from now on stand for. The label must outlive the builder.
    virtual void set_origin(std::string_view /*label*/) {}

    /// Says that the model has half floats where this value has f32.
    virtual void note_half(int /*id*/, DType /*half*/) {}
};

/// Checks the inputs and adds a primitive, computing in f32 where they are f16 or bf16. The first input must be
/// present.
Value emit(Primitive primitive, Values inputs);

}  // namespace muster::op
