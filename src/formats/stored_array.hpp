#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/function_ref.hpp"
#include "base/integers.hpp"
#include "formats/array.hpp"
#include "sys/input_file.hpp"

namespace muster {
class OutputFile;
}

namespace muster::formats {

/// Fills the whole span with the bytes from an offset on, or throws. Going backwards may be slow.
using ReadAt = std::function<void(std::uint64_t offset, std::span<std::byte> target)>;

/// An array whose elements are fetched when they are wanted, so it may be larger than memory. Neither it nor its
/// copies are for concurrent use.
struct StoredArray {
    DType dtype = DType::f32;
    Shape shape;
    ReadAt read_at;  ///< whole elements, row-major and in the host's byte order

    std::uint64_t nbytes() const { return static_cast<std::uint64_t>(shape.numel()) * size_of(dtype); }

    Array read() const;

    /// Along the first axis.
    Array read_rows(Range rows) const;

    void write_to(OutputFile& file) const;
};

using StoredArrays = std::map<std::string, StoredArray>;

/// What a file of arrays holds.
struct ArrayFile {
    StoredArrays arrays;
    std::map<std::string, std::string> unsupported;  ///< by name, why an array cannot be read: it is text, say

    /// Adds what `open` gives, or else why that is unsupported. Other errors pass.
    void add(const std::string& name, FunctionRef<StoredArray()> open);
};

/// Reads from `start` on in a file, and keeps little of it in memory.
ReadAt reader_of(std::shared_ptr<const InputFile> file, std::uint64_t start = 0);

/// The same array, with `subject` before the message of any error in reading it.
StoredArray with_subject(StoredArray array, std::string subject);

}  // namespace muster::formats
