// Labels, lists of files, preprocessor configs and traces. They share their encoding and JSON, so each input is read
// as all four.

#include <cmath>

#include "formats/images/preprocessor.hpp"
#include "formats/images/preprocessor_config.hpp"
#include "formats/labels.hpp"
#include "formats/parsing.hpp"
#include "formats/trace_file.hpp"
#include "fuzz/support.hpp"

namespace muster::fuzz {
namespace {

using formats::Bytes;

void read_as_labels(Bytes bytes) { check(!formats::parse_labels(bytes).empty(), "a file of labels has one"); }

void read_as_list(Bytes bytes) {
    const std::string text = formats::decode_text(bytes);
    for (const std::string_view line : formats::split_lines(text)) formats::path_spellings(line);
}

void read_as_config(Bytes bytes) {
    const formats::Recipe recipe = formats::parse_preprocessor_config(bytes, "");
    const formats::Preprocessor preprocessor("fuzz", recipe, {});
    preprocessor.description();

    constexpr int64_t most_pixels = 64 * 64;  // more only takes time
    const formats::Extent size = recipe.crop.value_or(recipe.size);
    if (size.height * size.width <= most_pixels) preprocessor.apply(formats::Image::black({3, 5}, 3));
}

void read_as_trace(Bytes bytes) {
    const trace::TraceFile file = formats::parse_trace(bytes);
    const trace::Analysis summary(file);
    check(std::isfinite(summary.critical_time), "the critical path has a length");
    trace::draw(file, summary);
}

}  // namespace
}  // namespace muster::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace muster::fuzz;
    for (const auto read : {read_as_labels, read_as_list, read_as_config, read_as_trace}) {
        accepts([&] { read(bytes_of(data, size)); });
    }
    return 0;
}
