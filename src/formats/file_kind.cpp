#include "formats/file_kind.hpp"

#include "base/text.hpp"

namespace muster::formats {

using enum FileKind;

void fail_as_other_than(std::string_view wanted, const FileIdentity& found) {
    if (found.description.empty()) fail(ErrorCode::invalid_file, "is not {}", wanted);
    fail(ErrorCode::invalid_file, "is {}, not {}", found.description, wanted);
}

FileKind kind_by_extension(const std::filesystem::path& path) {
    const std::string extension = lower_case(path.extension().string());
    if (extension == ".npy") return npy;
    if (extension == ".npz") return npz;
    if (extension == ".safetensors") return safetensors;
    if (extension == ".png") return png;
    if (extension == ".jpg" || extension == ".jpeg" || extension == ".jpe" || extension == ".jfif") return jpeg;
    return other;
}

}  // namespace muster::formats
