// .npy, .npz and .safetensors files.

#include <algorithm>

#include "formats/array_files.hpp"
#include "fuzz/support.hpp"

namespace muster::fuzz {
namespace {

/// What a compressed file truly holds beyond this only takes time.
constexpr std::uint64_t most_bytes = 1 << 18;

void read_whole_and_by_rows(const formats::StoredArray& stored) {
    if (stored.nbytes() > most_bytes) return;
    const formats::Array whole = stored.read();
    check(whole.bytes.size() == stored.nbytes(), "an array has the bytes that its shape needs");
    if (stored.shape.empty()) return;

    const formats::Array tail = stored.read_rows({stored.shape[0] / 2, stored.shape[0]});
    check(std::ranges::equal(tail.bytes, std::span(whole.bytes).last(tail.bytes.size())),
          "rows read alone are those of the whole array");
}

void read_arrays(std::span<const std::byte> bytes) {
    const auto file = std::make_shared<const InputFile>(std::vector(bytes.begin(), bytes.end()));
    for (const auto& [name, stored] : formats::open_arrays(file).arrays) read_whole_and_by_rows(stored);
}

}  // namespace
}  // namespace muster::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace muster::fuzz;
    accepts([&] { read_arrays(bytes_of(data, size)); });
    return 0;
}
