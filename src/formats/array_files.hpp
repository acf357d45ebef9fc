#pragma once

// Arrays in whichever of the three formats a file has.

#include <filesystem>

#include "formats/stored_array.hpp"

namespace muster::formats {

/// Reads only the headers. The contents decide the format. The array of a .npy file has an empty name. Throws if the
/// file holds only unsupported arrays.
ArrayFile open_arrays(const std::filesystem::path& path);

/// The same, with errors that do not name the file.
ArrayFile open_arrays(const std::shared_ptr<const InputFile>& file);

/// Leaves out unsupported arrays, and logs each as a warning.
NamedArrays read_arrays(const std::filesystem::path& path);

/// Throws unless the extension names a format that can hold this many arrays.
void check_array_file_name(const std::filesystem::path& path, std::size_t count);

/// The extension decides the format. NumPy's formats get bfloat16 as float32.
void write_arrays(const std::filesystem::path& path, const NamedViews& arrays);

/// The same for arrays that are read as they are written, from first byte to last and in pieces of any size.
void write_stored_arrays(const std::filesystem::path& path, StoredArrays arrays);

}  // namespace muster::formats
