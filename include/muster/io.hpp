#pragma once

// Tensors and class names in files. A file is recognised by its contents when read, and by its extension when written.
// Reading throws ErrorCode::io, ErrorCode::invalid_file or ErrorCode::unsupported, naming the file. A write that fails
// leaves an existing file as it was.

#include <filesystem>
#include <string>
#include <vector>

#include "muster/export.h"
#include "muster/model.hpp"
#include "muster/tensor.hpp"

namespace muster {

/// Reads a .npy file, or an .npz or .safetensors file that holds one tensor, into a contiguous host tensor.
MUSTER_API Tensor load_tensor(const std::filesystem::path& path);

/// Reads an .npz or .safetensors file into contiguous host tensors. The tensor of a .npy file has an empty name.
/// An array that no tensor can hold, such as text, is left out with a logged warning if there are others.
MUSTER_API NamedTensors load_tensors(const std::filesystem::path& path);

/// Writes a .npy file.
MUSTER_API void save_tensor(const std::filesystem::path& path, const Tensor& tensor);

/// Writes an .npz or .safetensors file. NumPy has no bfloat16, so its formats get such tensors as float32.
MUSTER_API void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors);

/// Class names by index, from lines of text, a JSON list, or JSON that maps indices to names such as the id2label of a
/// Hugging Face config.json. An index that the file leaves out has an empty name.
MUSTER_API std::vector<std::string> load_labels(const std::filesystem::path& path);

}  // namespace muster
