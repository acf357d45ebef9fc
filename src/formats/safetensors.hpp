#pragma once

#include "base/output_file.hpp"
#include "formats/stored_array.hpp"

namespace muster::formats {

/// Accepts tensors in any order and at any alignment, with or without metadata and padding.
ArrayFile open_safetensors(const std::shared_ptr<const InputFile>& file);

void write_safetensors(OutputFile& file, const StoredArrays& arrays);

}  // namespace muster::formats
