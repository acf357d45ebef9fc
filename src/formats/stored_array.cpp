#include "formats/stored_array.hpp"

#include <algorithm>
#include <utility>

#include "formats/parsing.hpp"
#include "sys/output_file.hpp"

namespace muster::formats {
namespace {

constexpr std::uint64_t step = 1 << 20;

Array read_part(const StoredArray& whole, std::uint64_t offset, const Shape& shape) {
    Array part{whole.dtype, shape, {}};
    const std::uint64_t count = static_cast<std::uint64_t>(shape.numel()) * size_of(whole.dtype);
    // Pages are touched only as data arrives, in case the size is a false claim.
    part.bytes.reserve(count);
    do {
        const size_t used = part.bytes.size();
        part.bytes.resize(std::min(count, used + step));
        whole.read_at(offset + used, std::span(part.bytes).subspan(used));
    } while (part.bytes.size() < count);
    return part;
}

}  // namespace

Array StoredArray::read() const { return read_part(*this, 0, shape); }

Array StoredArray::read_rows(Range rows) const {
    Shape part = shape;
    part[0] = rows.size();
    const auto first = static_cast<std::uint64_t>(rows.begin * shape.sub(1, shape.rank()).numel());
    return read_part(*this, first * size_of(dtype), part);
}

void StoredArray::write_to(OutputFile& file) const {
    std::vector<std::byte> piece;
    for (std::uint64_t offset = 0; offset < nbytes(); offset += step) {
        piece.resize(std::min(step, nbytes() - offset));
        read_at(offset, piece);
        file.write(piece);
    }
}

void ArrayFile::add(const std::string& name, FunctionRef<StoredArray()> open) try {
    expect(!arrays.contains(name) && !unsupported.contains(name), "holds two arrays named '{}'", name);
    arrays.emplace(name, open());
} catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    unsupported.emplace(name, error.what());
}

ReadAt reader_of(std::shared_ptr<const InputFile> file, std::uint64_t start) {
    ReadAhead ahead(*file);
    return [file = std::move(file), start, ahead](std::uint64_t offset, std::span<std::byte> target) mutable {
        if (target.size() >= ReadAhead::capacity) return file->read(start + offset, target);
        std::copy_n(ahead.view(start + offset, target.size()).data(), target.size(), target.data());
    };
}

StoredArray with_subject(StoredArray array, std::string subject) {
    array.read_at = [read = std::move(array.read_at), subject = std::move(subject)](std::uint64_t offset,
                                                                                    std::span<std::byte> target) {
        about(subject, [&] { read(offset, target); });
    };
    return array;
}

}  // namespace muster::formats
