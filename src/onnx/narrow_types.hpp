#pragma once

// ONNX's types of 8-bit floats and of fewer than 8 bits. Files hold them packed. In a run, a tensor of one has the same
// values in a wider dtype, so no kernel needs to know them.

#include <span>

#include "ops/value.hpp"

namespace muster::onnx {

struct FlatNode;

struct NarrowType {
    enum class Kind : std::uint8_t {
        unsigned_integer,
        signed_integer,
        finite,         ///< has neither NaN nor infinity
        with_nan,       ///< which is all ones
        unsigned_zero,  ///< NaN has the place of minus zero
        ieee,
        power_of_two,  ///< has no sign, mantissa or zero
    };

    int64_t number;  ///< as ONNX counts its types
    Kind kind;
    int bits;
    double largest;
    int mantissa_bits = 0;
    int bias = 0;

    bool is_integer() const { return kind <= Kind::signed_integer; }
    DType carrier() const { return !is_integer() ? DType::f32 : kind == Kind::signed_integer ? DType::i8 : DType::u8; }
    double lowest() const { return kind == Kind::unsigned_integer ? 0 : -largest - (is_integer() ? 1 : 0); }
};

/// Null for any other type.
const NarrowType* find_narrow_type(int64_t number);

/// By input; null for those that are not narrow.
using NarrowTypes = std::vector<const NarrowType*>;

/// Of a node's outputs. Throws ErrorCode::unsupported if that cannot be told.
const NarrowType* narrow_result(const FlatNode& node, const NarrowTypes& inputs);

/// The fields of `bits` bits in each byte, lowest first, along the last axis.
op::Value unpack_bits(op::Value bytes, int64_t bits);

/// From the bytes of a file.
op::Value decode(const NarrowType& type, op::Value bytes, const Shape& shape);

enum class PowerRounding : std::uint8_t { up, down, nearest };

/// As ONNX's Cast does.
op::Value round_to(const NarrowType& type, op::Value x, bool saturates, PowerRounding rounding = PowerRounding::up);

}  // namespace muster::onnx
