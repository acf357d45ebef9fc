#include "cli/overwriting.hpp"

#include <algorithm>

#include "formats/file_kind.hpp"
#include "sys/input_file.hpp"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

}  // namespace

void refuse_to_overwrite(std::string_view option, const fs::path& path, const std::vector<std::string>& used) {
    const fs::path destination = resolved(path);
    for (const std::string& other : used) {
        require(destination.empty() || resolved(other) != destination, "{} would overwrite '{}'", option, other);
    }
}

void refuse_to_overwrite_other(std::string_view option, const fs::path& path, const ReportKind& kind) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return;
    const InputFile file(path);
    const std::vector<std::byte> bytes = file.read(0, std::min<std::uint64_t>(file.size(), kind.signature.size()));
    const std::string_view head = as_text(bytes);
    if (head.empty() || head.starts_with(kind.signature)) return;

    // Text of no known format is what its name says.
    const bool is_named_so = !path.has_extension() || lower_case(path.extension().string()) == kind.extension;
    require(is_named_so && formats::identify_file(file).description == "a text file",
            "{} would overwrite '{}', which is no {}", option, path.string(), kind.name);
}

}  // namespace muster::cli
