#include "formats/file_kind.hpp"
#include <algorithm>
#include <array>
#include <string>
#include "base/text.hpp"
#include "sys/input_file.hpp"

namespace muster::formats {
namespace {

using namespace std::string_view_literals;
using enum FileKind;

constexpr std::size_t head_bytes = 512;
constexpr std::size_t tail_bytes = 64 << 10;

struct Signature {
    std::size_t offset;
    std::string_view magic;
    FileIdentity identity;
};

constexpr auto signatures = std::to_array<Signature>({
    {0, "\x93NUMPY", {npy, "a NumPy array"}},
    {0, "PK\x03\x04", {npz, "a zip archive"}},
    {0, "PK\x05\x06", {npz, "an empty zip archive"}},
    {0, "\x89PNG\r\n\x1a\n", {png, "a PNG image"}},
    {0, "\xff\xd8\xff", {jpeg, "a JPEG image"}},
    {0, "GIF87a", {gif, "a GIF image"}},
    {0, "GIF89a", {gif, "a GIF image"}},
    {0, "II*\0\x10\0\0\0CR"sv, {other_image, "a camera's raw file"}},
    {0, "II*\0"sv, {tiff, "a TIFF image"}},
    {0, "MM\0*"sv, {tiff, "a TIFF image"}},
    {0, "II+\0"sv, {tiff, "a TIFF image"}},
    {0, "MM\0+"sv, {tiff, "a TIFF image"}},
    {8, "WEBPVP8", {webp, "a WebP image"}},
    {4, "ftyphei", {other_image, "a HEIC image"}},
    {4, "ftypavif", {other_image, "an AVIF image"}},
    {0, "\x80\x02", {other, "a PyTorch checkpoint or another pickle"}},
    {0, "\x80\x04", {other, "a Python pickle"}},
    {0, "\x80\x05", {other, "a Python pickle"}},
    {0, "\x1f\x8b", {other, "a gzip archive"}},
    {0, "GGUF", {other, "a GGUF file"}},
    {0, "\x89HDF", {other, "an HDF5 file, such as Keras writes"}},
    {4, "TFL3", {other, "a TensorFlow Lite model"}},
    {4, "ORTM", {other, "a model in ONNX Runtime's own format"}},
});

/// A 64-bit length, then JSON. The length may spell any other signature.
bool is_safetensors(std::string_view head) {
    const std::size_t json = head.find_first_not_of(" \t\r\n", 8);
    return json != std::string_view::npos && head[json] == '{' && head.substr(4, 4) == "\0\0\0\0"sv;
}

/// Text can begin with "BM" too, but does not go on with the small size of a header.
bool is_bitmap(std::string_view head) {
    return head.size() >= 18 && head.starts_with("BM") && head.substr(15, 3) == "\0\0\0"sv;
}

/// PyTorch's archives hold a data.pkl: as their first member, or for TorchScript among the last in the list at the end.
bool is_pytorch_archive(std::string_view contents) {
    const std::string_view tail = contents.substr(contents.size() - std::min(contents.size(), tail_bytes));
    const auto names_pickle = [](std::string_view part) { return part.find("/data.pkl") != std::string_view::npos; };
    return contents.starts_with("PK") && (names_pickle(contents.substr(0, head_bytes)) || names_pickle(tail));
}

std::string_view describe_text(std::string_view head) {
    const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; };
    if (!std::ranges::all_of(head, is_text)) return {};
    const std::string_view text = head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
    if (text.starts_with("<?xml")) return "an XML file";
    if (text.starts_with('<')) return "an HTML page";
    return text.starts_with('{') ? "a JSON file" : "a text file";
}

}  // namespace

FileIdentity identify_file(std::string_view contents) {
    if (contents.empty()) return {other, "an empty file"};
    const std::string_view head = contents.substr(0, head_bytes);
    if (is_lfs_pointer(head)) return {other, "a Git LFS pointer (fetch the file with 'git lfs pull')"};
    if (is_safetensors(head)) return {safetensors, "a safetensors file"};
    if (is_bitmap(head)) return {bmp, "a BMP image"};
    if (is_pytorch_archive(contents)) return {other, "a PyTorch checkpoint (export it with torch.onnx.export)"};
    for (const auto& [offset, magic, identity] : signatures) {
        if (head.size() > offset && head.substr(offset).starts_with(magic)) return identity;
    }
    return {other, describe_text(head)};
}

FileIdentity identify_file(const InputFile& file) {
    std::string ends(as_text(file.read(0, std::min<std::uint64_t>(file.size(), head_bytes))));
    const std::uint64_t tail = std::min<std::uint64_t>(file.size() - ends.size(), tail_bytes);
    if (ends.starts_with("PK")) ends += as_text(file.read(file.size() - tail, tail));
    return identify_file(ends);
}

using enum FileKind;

void fail_as_other_than(std::string_view wanted, const FileIdentity& found) {
    if (found.description.empty()) fail(ErrorCode::invalid_file, "is not {}", wanted);
    fail(ErrorCode::invalid_file, "is {}, not {}", found.description, wanted);
}

FileKind kind_by_extension(const std::filesystem::path& path) {
    // Cameras' raw files are TIFF files too, in which only a preview can be read.
    static constexpr auto extensions = std::to_array<std::pair<FileKind, std::string_view>>({
        {npy, ".npy"},
        {npz, ".npz"},
        {safetensors, ".safetensors"},
        {jpeg, ".jpg .jpeg .jpe .jfif"},
        {png, ".png"},
        {webp, ".webp"},
        {tiff, ".tif .tiff"},
        {gif, ".gif"},
        {bmp, ".bmp"},
        {other_image, ".3fr .arw .dng .erf .nef .nrw .pef .sr2 .srw"},
    });
    const std::string extension = lower_case(path.extension().string());
    for (const auto& [kind, names] : extensions) {
        if (std::ranges::count(split(names, ' '), extension) > 0) return kind;
    }
    return other;
}

}  // namespace muster::formats
