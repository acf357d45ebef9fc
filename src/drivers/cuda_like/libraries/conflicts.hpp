#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "drivers/cuda_like/api.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "sys/library_files.hpp"

namespace muster::cuda_like {

struct LibraryName {
    std::string_view family;   ///< "libcublas"
    std::optional<int> major;  ///< none for a bare ".so"
};

/// None unless the file is of one of the CUDA families that are watched.
std::optional<LibraryName> cuda_library_name(std::string_view path);

LibraryScan scan_libraries(const std::vector<Mapping>& mappings);

/// The first conflict in this process that is in a family which Muster uses, or among `others`. Its `own_files` make
/// none: they were bound to each other before any second copy came, and it must not matter who came first.
std::optional<Unusable> disabling_conflict(const std::vector<std::string>& own_files,
                                           const std::vector<std::string>& others = {});

}  // namespace muster::cuda_like
