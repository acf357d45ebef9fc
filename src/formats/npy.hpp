#pragma once

#include <cstdint>
#include <string>

#include "formats/stored_array.hpp"

namespace muster::formats {

/// Reads the header of a file of at most `size` bytes. It may have any version, byte order and axis order.
StoredArray open_npy(const ReadAt& read_file, std::uint64_t size);

/// What comes before the elements in a .npy file. Throws for bfloat16, which NumPy lacks.
std::string npy_preamble(DType dtype, const Shape& shape);

}  // namespace muster::formats
