#pragma once

#include "base/output_file.hpp"
#include "formats/stored_array.hpp"

namespace muster::formats {

/// Every .npy member of a zip archive, compressed or not. Reading a member to its end verifies its checksum.
ArrayFile open_npz(const std::shared_ptr<const InputFile>& file);

/// Writes without compression, as numpy.savez does.
void write_npz(OutputFile& file, const StoredArrays& arrays);

}  // namespace muster::formats
