#include "drivers/cuda_like/libraries/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sys/system_files.hpp"

namespace muster::cuda_like {
namespace {

// Muster uses NVRTC too, but copies of that share nothing: it takes text and gives bytes, and binds to no other
// library.
constexpr std::string_view used_families[] = {"libcuda", "libcublas", "libcublasLt"};
constexpr std::string_view other_families[] = {"libnvrtc", "libcudart", "libcusparse", "libcusolver", "libnvJitLink"};

template <class Names>
bool is_among(std::string_view family, const Names& names) {
    return std::find(std::begin(names), std::end(names), family) != std::end(names);
}

std::string joined(const std::vector<std::string>& paths) {
    std::string text;
    for (const std::string& path : paths) text += (text.empty() ? "" : " and ") + path;
    return text;
}

}  // namespace

std::optional<LibraryName> cuda_library_name(std::string_view path) {
    // On WSL, libcuda.so.1 is a thin loader, and the driver proper that it brings in has the same family name.
    if (path.starts_with("/usr/lib/wsl/drivers/")) return std::nullopt;
    const std::string_view name = name_part(path);
    const size_t end = name.find(".so");
    const std::string_view family = name.substr(0, end);
    if (end == std::string_view::npos || !(is_among(family, used_families) || is_among(family, other_families))) {
        return std::nullopt;
    }
    // The driver's files are named for their release, but every one of them is libcuda.so.1.
    if (family == "libcuda") return LibraryName{family, 1};
    const auto major = leading_integer(name.substr(std::min(name.size(), end + 4)));
    return LibraryName{family, major ? std::optional<int>(static_cast<int>(*major)) : std::nullopt};
}

LibraryScan scan_libraries(const std::vector<Mapping>& mappings) {
    constexpr int unnumbered = -1;
    std::map<std::string, std::map<int, std::vector<std::string>>> families;
    for (const Mapping& mapping : mappings) {
        if (const auto name = cuda_library_name(mapping.path)) {
            families[std::string(name->family)][name->major.value_or(unnumbered)].push_back(mapping.path);
        }
    }
    LibraryScan scan;
    for (auto& [family, majors] : families) {
        std::vector<std::string> all;
        for (auto& [major, paths] : majors) {
            std::sort(paths.begin(), paths.end());
            all.insert(all.end(), paths.begin(), paths.end());
            if (paths.size() == 1) continue;
            scan.conflicts.push_back(
                {family, paths,
                 fmt::format("Let the process load only one {}: uninstall the others or take their folders out of "
                             "LD_LIBRARY_PATH.",
                             family)});
        }
        if (majors.size() > 1) {
            scan.warnings.push_back(fmt::format("several major versions of {} are loaded: {}", family, joined(all)));
        }
    }
    return scan;
}

LibraryScan scan_loaded_libraries() { return scan_libraries(process_mappings()); }

std::optional<Unusable> disabling_conflict(const std::vector<std::string>& own_files,
                                           const std::vector<std::string>& others) {
    std::vector<Mapping> mappings = process_mappings();
    std::erase_if(mappings, [&](const Mapping& mapping) { return is_among(mapping.path, own_files); });
    for (const hal::Conflict& conflict : scan_libraries(mappings).conflicts) {
        if (conflict.family == "libnvrtc") continue;
        if (!is_among(conflict.family, used_families) && !is_among(conflict.family, others)) continue;
        return Unusable{hal::Problem::library_conflict,
                        fmt::format("{} copies of {} are loaded in this process: {}", conflict.paths.size(),
                                    conflict.family, joined(conflict.paths)),
                        conflict.advice};
    }
    return std::nullopt;
}

}  // namespace muster::cuda_like
