#include "formats/array_files.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/log.hpp"
#include "formats/array_formats.hpp"
#include "formats/file_kind.hpp"

namespace muster::formats {
namespace {

/// A bfloat16 is the upper half of a float32.
StoredArray as_float32(const StoredArray& array) {
    return {DType::f32, array.shape, [read = array.read_at](std::uint64_t offset, std::span<std::byte> target) {
                const std::uint64_t first = offset / 4;
                std::vector<std::uint16_t> halves((offset + target.size() + 3) / 4 - first);
                read(first * 2, std::as_writable_bytes(std::span(halves)));
                std::vector<std::uint32_t> floats(halves.size());
                std::ranges::transform(halves, floats.begin(), [](std::uint32_t half) { return half << 16U; });
                std::memcpy(target.data(), std::as_bytes(std::span(floats)).data() + offset % 4, target.size());
            }};
}

void write_for_numpy(OutputFile& file, FileKind kind, StoredArrays& arrays) {
    for (auto& [name, array] : arrays) {
        if (array.dtype == DType::bf16) array = as_float32(array);
    }
    if (kind == FileKind::npz) {
        write_npz(file, arrays);
    } else {
        const StoredArray& array = arrays.begin()->second;
        file.write(npy_preamble(array.dtype, array.shape));
        array.write_to(file);
    }
}

ArrayFile open_by_contents(const std::shared_ptr<const InputFile>& file) {
    const FileIdentity found = identify_file(*file);
    if (found.kind == FileKind::npz) return open_npz(file);
    if (found.kind == FileKind::safetensors) return open_safetensors(file);
    if (found.kind != FileKind::npy) fail_as_other_than("a .npy, .npz or .safetensors file", found);
    return {.arrays = {{"", open_npy(reader_of(file), file->size())}}};
}

}  // namespace

ArrayFile open_arrays(const std::shared_ptr<const InputFile>& file) {
    ArrayFile contents = open_by_contents(file);
    if (contents.arrays.empty() && !contents.unsupported.empty())
        fail(ErrorCode::unsupported, "{}", contents.unsupported.begin()->second);
    return contents;
}

ArrayFile open_arrays(const std::filesystem::path& path) {
    const auto file = std::make_shared<const InputFile>(path);
    const std::string subject = fmt::format("'{}'", path.string());
    ArrayFile contents = blaming_rewrites(*file, [&] { return about(subject, [&] { return open_arrays(file); }); });
    for (auto& [name, reason] : contents.unsupported) reason = fmt::format("{} {}", subject, reason);
    for (auto& [name, array] : contents.arrays) {
        array.read_at = [file, read = with_subject(array, subject).read_at](std::uint64_t offset,
                                                                            std::span<std::byte> target) {
            blaming_rewrites(*file, [&] { read(offset, target); });
        };
    }
    return contents;
}

NamedArrays read_arrays(const std::filesystem::path& path) {
    ArrayFile contents = open_arrays(path);
    for (const auto& [name, reason] : contents.unsupported) log(LogLevel::warning, "left out: " + reason);
    NamedArrays arrays;
    for (auto& [name, array] : contents.arrays) arrays.emplace(name, std::exchange(array, {}).read());
    return arrays;
}

void check_array_file_name(const std::filesystem::path& path, std::size_t count) {
    const FileKind kind = kind_by_extension(path);
    if (kind == FileKind::npz || kind == FileKind::safetensors) return;
    require(kind == FileKind::npy, "cannot write '{}': the name must end in .npz, .safetensors or .npy", path.string());
    require(count == 1, "cannot write {} tensors to '{}'; use .npz or .safetensors", count, path.string());
}

void write_arrays(const std::filesystem::path& path, const NamedViews& arrays) {
    StoredArrays stored;
    for (const auto& [name, view] : arrays) {
        stored[name] = {view.dtype, view.shape,
                        [bytes = view.bytes](std::uint64_t offset, std::span<std::byte> target) {
                            std::memcpy(target.data(), &bytes[offset], target.size());
                        }};
    }
    write_stored_arrays(path, std::move(stored));
}

void write_stored_arrays(const std::filesystem::path& path, StoredArrays arrays) {
    check_array_file_name(path, arrays.size());
    const FileKind kind = kind_by_extension(path);
    OutputFile file(path);
    if (kind == FileKind::safetensors) {
        write_safetensors(file, arrays);
    } else {
        write_for_numpy(file, kind, arrays);
    }
    file.commit();
}

}  // namespace muster::formats
