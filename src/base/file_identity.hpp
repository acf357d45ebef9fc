#pragma once

#include <cstdint>
#include <string_view>

namespace muster {

class InputFile;

enum class FileKind : std::uint8_t { other, npy, npz, safetensors, jpeg, png, other_picture };

struct FileIdentity {
    FileKind kind = FileKind::other;
    std::string_view description;  ///< such as "a PNG picture"; empty if nothing was recognised
};

/// What a clone without Git LFS has in a large file's place.
inline bool is_lfs_pointer(std::string_view contents) { return contents.starts_with("version https://git-lfs"); }

/// Recognises a file by its contents, including kinds that are only ever given by mistake.
FileIdentity identify_file(std::string_view contents);

/// The same, reading only what it looks at.
FileIdentity identify_file(const InputFile& file);

}  // namespace muster
