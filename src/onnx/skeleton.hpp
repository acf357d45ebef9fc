#pragma once

#include <cstdint>
#include <string>

#include "sys/input_file.hpp"

namespace muster::onnx::proto {

/// The fields, with numbers that onnx.proto leaves free, that take the place of a large tensor's data. They give the
/// bytes of the file that hold it: its elements as they are in memory, or else its whole message.
enum SkeletonField : std::uint32_t { stored_offset = 1U << 28U, stored_size, is_stored_raw };

/// A copy of a model without the data of its large tensors, which is not read. What cannot be decoded is copied far
/// enough for the parser to find the same fault.
std::string read_skeleton(const InputFile& file);

}  // namespace muster::onnx::proto
