#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include "formats/parsing.hpp"

namespace muster::formats {

enum class FileKind : std::uint8_t { other, npy, npz, safetensors, jpeg, png, webp, tiff, gif, bmp, other_image };

struct FileIdentity {
    FileKind kind = FileKind::other;
    std::string_view description;  ///< such as "a PNG image"; empty if nothing was recognised
};

/// What a clone without Git LFS has in a large file's place.
inline bool is_lfs_pointer(std::string_view contents) { return contents.starts_with("version https://git-lfs"); }

/// Recognises a file by its contents, including kinds that are only ever given by mistake.
FileIdentity identify_file(std::string_view contents);

/// The same, reading only what it looks at.
FileIdentity identify_file(const InputFile& file);

inline FileIdentity identify(Bytes bytes) { return identify_file(as_text(bytes)); }

/// Throws that a file is not `wanted` ("a NumPy array"), and says what it is instead if that is known.
[[noreturn]] void fail_as_other_than(std::string_view wanted, const FileIdentity& found);

/// The kind that a file's extension promises, in any letter case.
FileKind kind_by_extension(const std::filesystem::path& path);

constexpr bool is_readable_image(FileKind kind) { return kind >= FileKind::jpeg && kind < FileKind::other_image; }

inline constexpr std::string_view image_formats = "JPEG, PNG, WebP, TIFF, GIF or BMP";

}  // namespace muster::formats
