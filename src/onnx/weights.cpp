#include "onnx/weights.hpp"
#include <algorithm>
#include <charconv>
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/file_kind.hpp"
#include "onnx/narrow_types.hpp"
#include "sys/input_file.hpp"

namespace muster::onnx {
namespace {

namespace fs = std::filesystem;

op::Type type_of(const proto::Tensor& tensor) {
    const DType dtype = to_dtype(tensor.type);
    try {
        const op::Type type{dtype, Shape(tensor.sizes)};
        type.shape.numel();  // throws if it is negative or too large
        const NarrowType* narrow = find_narrow_type(tensor.type);
        return narrow != nullptr ? op::Type{DType::u8, {ceil_div(type.shape.numel() * narrow->bits, 8)}} : type;
    } catch (const Error& error) {
        fail(ErrorCode::invalid_file, "is damaged: in the tensor '{}', {}", tensor.name, error.what());
    }
}

std::optional<std::uint64_t> external_number(const proto::Tensor& tensor, std::string_view key) {
    const auto entry = tensor.external_data.find(key);
    if (entry == tensor.external_data.end()) return std::nullopt;
    const std::string_view text = entry->second;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size()) {
        fail(ErrorCode::invalid_file, "is damaged: the tensor '{}' has the {} '{}'", tensor.name, key, text);
    }
    return number;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A model must not make Muster read other files than its own. Those lie in its folder or, where the model is itself
/// a link (as in Hugging Face's cache), in the folder that it really is in.
fs::path external_path(const fs::path& model, std::string_view location) {
    const auto refuse = [&] {
        fail(ErrorCode::invalid_file, "refers to external data at '{}', outside the model's folder", location);
    };
    const fs::path relative = fs::path(location).lexically_normal();
    if (relative.empty() || location.find('\0') != std::string_view::npos) {
        fail(ErrorCode::invalid_file, "is damaged: external data has no valid location");
    }
    if (relative.is_absolute() || *relative.begin() == "..") refuse();

    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
    const fs::path real_folder = fs::canonical(model, error).parent_path();
    for (const fs::path& base : {folder, real_folder}) {
        const fs::path file = fs::canonical(base / relative, error);
        if (base.empty() || error || !fs::is_regular_file(file, error)) continue;
        if (!is_inside(file, folder) && !is_inside(file, real_folder)) refuse();
        return file;
    }
    fail(ErrorCode::io, "keeps its weights in '{}', but there is no such file", (folder / relative).string());
}

std::shared_ptr<const InputFile> open_external(const fs::path& model, std::string_view location) {
    auto file = std::make_shared<const InputFile>(external_path(model, location));
    if (formats::is_lfs_pointer(as_text(file->read(0, std::min<std::uint64_t>(file->size(), 64))))) {
        fail(ErrorCode::invalid_file, "keeps its weights in '{}', which is {}", location,
             formats::identify_file(*file).description);
    }
    return file;
}

void check_data_size(const proto::Tensor& tensor, const op::Type& type, std::uint64_t bytes) {
    if (bytes == type.bytes()) return;
    fail(ErrorCode::invalid_file, "is damaged: the tensor '{}' is {}{}, which takes {} bytes, but has {}", tensor.name,
         type.dtype, type.shape, type.bytes(), bytes);
}

}  // namespace

std::optional<DType> find_dtype(std::int64_t type) {
    const NarrowType* narrow = find_narrow_type(type);
    return narrow != nullptr ? narrow->carrier() : parse_dtype(element_type_name(type));
}

DType to_dtype(std::int64_t type) {
    if (const auto dtype = find_dtype(type)) return *dtype;
    fail(ErrorCode::unsupported, "the type {} is not supported", element_type_name(type));
}

std::string element_type_name(std::int64_t type) {
    static constexpr const char* names[] = {
        "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
        "int32",          "int64",      "string",         "bool",       "float16",   "float64",
        "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
        "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
        "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
    return type >= 0 && type < std::ssize(names) ? names[type] : fmt::format("number {}", type);
}

std::shared_ptr<const op::Weight> WeightFinder::find(const proto::Tensor& tensor) {
    std::shared_ptr<const op::Weight>& known = weights_[&tensor];
    if (!known) known = std::make_shared<const op::Weight>(locate(tensor));
    return known;
}

std::uint64_t WeightFinder::file_bytes() const {
    std::uint64_t bytes = model_->size();
    for (const auto& [location, file] : external_files_) bytes += file->size();
    return bytes;
}

op::Weight WeightFinder::locate(const proto::Tensor& tensor) {
    const op::Type type = type_of(tensor);
    if (tensor.is_external) return locate_external(tensor, type);
    if (tensor.stored && tensor.stored->is_raw) {
        check_data_size(tensor, type, tensor.stored->size);
        return {type, model_, tensor.stored->offset};
    }
    const std::string_view text = tensor.raw_data.value_or("");
    const auto raw = std::as_bytes(std::span(text));
    std::vector<std::byte> data =
        tensor.raw_data ? std::vector(raw.begin(), raw.end()) : proto::typed_data(tensor, *model_, size_of(type.dtype));
    check_data_size(tensor, type, data.size());
    return {type, std::make_shared<const InputFile>(std::move(data))};
}

op::Weight WeightFinder::locate_external(const proto::Tensor& tensor, const op::Type& type) {
    const auto entry = tensor.external_data.find("location");
    const std::string_view location = entry == tensor.external_data.end() ? "" : entry->second;
    if (!path_) {
        fail(ErrorCode::invalid_argument, "keeps its weights in '{}', so it must be loaded from its path", location);
    }
    std::shared_ptr<const InputFile>& file = external_files_[location];
    if (!file) file = open_external(*path_, location);

    const std::uint64_t offset = external_number(tensor, "offset").value_or(0);
    const std::uint64_t length = external_number(tensor, "length").value_or(type.bytes());
    if (offset > file->size() || length > file->size() - offset) {
        fail(ErrorCode::invalid_file,
             "keeps its weights in '{}', which is truncated: it has {} bytes, but the tensor '{}' takes {} from {} on",
             location, file->size(), tensor.name, length, offset);
    }
    check_data_size(tensor, type, length);
    return {type, file, offset};
}

std::uint64_t stored_bytes(const proto::Tensor& tensor) {
    if (find_dtype(tensor.type) && tensor.sizes.size() <= max_rank) return type_of(tensor).bytes();
    if (tensor.is_external) return external_number(tensor, "length").value_or(0);
    return tensor.stored ? tensor.stored->size : tensor.raw_data.value_or(tensor.encoded).size();
}

}  // namespace muster::onnx
