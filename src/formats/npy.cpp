#include "formats/array_formats.hpp"

#include <algorithm>
#include <cstring>

#include "base/elements.hpp"
#include "base/layout.hpp"
#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint32_t max_header_bytes = 1 << 20;

/// A column-major array is turned this much at a time. Each block takes a pass over the whole file.
constexpr std::uint64_t block_bytes = 64 << 20;

/// Hands out a file's bytes, and refuses a claim beyond its size before allocating anything.
struct Stream {
    const ReadAt& read;
    std::uint64_t size;
    std::uint64_t position = 0;

    void claim(std::uint64_t count, std::string_view what) const {
        expect(count <= size - position, "is truncated: {} takes {} bytes, but {} are left", what, count,
               size - position);
    }

    std::vector<std::byte> take(std::uint64_t count, std::string_view what) {
        claim(count, what);
        std::vector<std::byte> bytes(count);
        read(position, bytes);
        position += count;
        return bytes;
    }
};

NpyHeader read_header(Stream& stream) {
    const std::vector<std::byte> start = stream.take(magic.size() + 2, "the header");
    expect(as_text(start).starts_with(magic), "is not a NumPy array");
    const int version = std::to_integer<int>(start[magic.size()]);
    if (version < 1 || version > 3) fail(ErrorCode::unsupported, "has the unknown .npy version {}", version);

    const std::vector<std::byte> length_bytes = stream.take(version == 1 ? 2 : 4, "the header");
    std::uint32_t length = 0;
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    expect(length <= max_header_bytes, "has a header of {} bytes; the limit is {}", length, max_header_bytes);
    return parse_npy_header(as_text(stream.take(length, "the header")));
}

/// For reads of whole elements.
ReadAt swapping_bytes(ReadAt read, size_t width) {
    return [read = std::move(read), width](std::uint64_t offset, std::span<std::byte> target) {
        read(offset, target);
        for (size_t at = 0; at < target.size(); at += width) std::ranges::reverse(target.subspan(at, width));
    };
}

void reorder_from_column_major(Array& array) {
    Shape reversed_axes = identity_axes(array.shape.rank());
    std::ranges::reverse(reversed_axes);
    const Layout stored = Layout::in_order(array.shape, reversed_axes);
    const int64_t count = array.shape.numel();
    const int64_t row_length = array.shape[-1];

    std::vector<std::byte> reordered(array.bytes.size());
    visit_bits(array.dtype, [&]<class T>(T) {
        T* target = reinterpret_cast<T*>(reordered.data());
        for (int64_t start = 0; start < count; start += row_length) {
            const T* row = reinterpret_cast<const T*>(array.bytes.data()) + stored.offset_of(start);
            for (int64_t i = 0; i < row_length; ++i) target[start + i] = row[i * stored.strides[-1]];
        }
    });
    array.bytes = std::move(reordered);
}

/// Gives the elements of a column-major array, which is not empty, in row-major order.
class RowMajorReader {
public:
    explicit RowMajorReader(StoredArray stored)
        : stored_(std::move(stored)), row_bytes_(stored_.nbytes() / stored_.shape[0]) {}

    void operator()(std::uint64_t offset, std::span<std::byte> target) {
        while (!target.empty()) {
            if (offset < start_ || offset >= start_ + block_.size()) load_from(offset / row_bytes_);
            const size_t count = std::min<size_t>(target.size(), start_ + block_.size() - offset);
            std::memcpy(target.data(), &block_[offset - start_], count);
            offset += count;
            target = target.subspan(count);
        }
        if (offset == stored_.nbytes()) block_ = std::vector<std::byte>();
    }

private:
    void load_from(std::uint64_t first) {
        const std::uint64_t all_rows = stored_.shape[0];
        const std::uint64_t rows = std::clamp<std::uint64_t>(block_bytes / row_bytes_, 1, all_rows - first);
        const size_t width = size_of(stored_.dtype);
        block_ = std::vector<std::byte>();
        Array block{stored_.dtype, stored_.shape, {}};
        block.shape[0] = static_cast<int64_t>(rows);
        block.bytes.reserve(rows * row_bytes_);
        for (std::uint64_t column = 0; column < row_bytes_ / width; ++column) {
            block.bytes.resize((column + 1) * rows * width);
            stored_.read_at((column * all_rows + first) * width, std::span(block.bytes).last(rows * width));
        }
        reorder_from_column_major(block);
        block_ = std::move(block.bytes);
        start_ = first * row_bytes_;
    }

    StoredArray stored_;
    std::uint64_t row_bytes_;
    std::uint64_t start_ = 0;
    std::vector<std::byte> block_;
};

}  // namespace

StoredArray open_npy(const ReadAt& read_file, std::uint64_t size) {
    Stream stream{read_file, size};
    const NpyHeader header = read_header(stream);
    StoredArray array{header.dtype, header.shape,
                      [read_file, start = stream.position](std::uint64_t offset, std::span<std::byte> target) {
                          read_file(start + offset, target);
                      }};
    stream.claim(array.nbytes(), fmt::format("{}{}", header.dtype, header.shape));
    if (header.big_endian) array.read_at = swapping_bytes(std::move(array.read_at), size_of(array.dtype));
    if (header.fortran_order && array.shape.rank() >= 2 && array.nbytes() > 0) array.read_at = RowMajorReader(array);
    return array;
}

std::string npy_preamble(DType dtype, const Shape& shape) {
    // Version 1.0. Blanks and a newline pad the header so that the elements start at a multiple of 64 bytes.
    constexpr int64_t lead = magic.size() + 4;
    std::string header = format_npy_header(dtype, shape);
    const auto length = static_cast<size_t>(round_up(lead + std::ssize(header) + 1, 64) - lead);
    header.resize(length - 1, ' ');
    return std::string(magic) + '\1' + '\0' + static_cast<char>(length % 256) + static_cast<char>(length / 256) +
           header + '\n';
}

}  // namespace muster::formats
