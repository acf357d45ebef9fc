#pragma once

// The readers and writers of .npy, .npz and .safetensors files.

#include <cstdint>
#include <string>
#include <string_view>
#include "formats/stored_array.hpp"
#include "muster/dtype.hpp"
#include "muster/shape.hpp"
#include "sys/output_file.hpp"

namespace muster::formats {

/// Reads the header of a file of at most `size` bytes. It may have any version, byte order and axis order.
StoredArray open_npy(const ReadAt& read_file, std::uint64_t size);

/// What comes before the elements in a .npy file. Throws for bfloat16, which NumPy lacks.
std::string npy_preamble(DType dtype, const Shape& shape);

/// Every .npy member of a zip archive, compressed or not. Reading a member to its end verifies its checksum.
ArrayFile open_npz(const std::shared_ptr<const InputFile>& file);

/// Writes without compression, as numpy.savez does.
void write_npz(OutputFile& file, const StoredArrays& arrays);

/// Accepts tensors in any order and at any alignment, with or without metadata and padding.
ArrayFile open_safetensors(const std::shared_ptr<const InputFile>& file);

void write_safetensors(OutputFile& file, const StoredArrays& arrays);

/// The Python dictionary at the start of a .npy file.
struct NpyHeader {
    DType dtype = DType::f32;
    Shape shape;
    bool big_endian = false;
    bool fortran_order = false;
};

NpyHeader parse_npy_header(std::string_view text);

/// The dictionary for little-endian, row-major elements.
std::string format_npy_header(DType dtype, const Shape& shape);

}  // namespace muster::formats
