#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "drivers/cuda_like/api.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/libraries/places.hpp"
#include "hal/diagnosis.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"

namespace muster::cuda_like {

/// Looks for one library, and keeps a record of how. Once an attempt has succeeded, later ones do nothing.
class Search {
public:
    explicit Search(const std::string& family) { record_.family = family; }

    /// Each says whether the library has been found by now.
    bool try_loaded(const std::string& name);
    bool try_open(const std::string& name_or_path);
    bool try_folders(const Folders& folders, const std::string& name);

    /// In the process, by the system's loader and in the folders, with each of the versioned names; then as bare ".so".
    bool try_everywhere(const Folders& folders, const std::vector<std::string>& names);

    /// Records the files of this name that are not the one that was found.
    void note_rivals(const Folders& folders, const std::string& name);

    const SharedLibrary& library() const { return library_; }
    const std::string& path() const { return record_.path; }
    hal::LibrarySearch& record() { return record_; }

    /// Whether a file was there, but could not be loaded.
    bool is_broken() const { return !complaint_.empty(); }

    /// Why the first such file could not; `if_absent` if there was none.
    std::string failure(const std::string& if_absent) const { return is_broken() ? complaint_ : if_absent; }

    /// What a driver throws when it cannot do without this library.
    Unusable unusable(const Unusable& if_absent) const;

private:
    bool take(const SharedLibrary& library, const std::string& attempt);

    SharedLibrary library_;
    hal::LibrarySearch record_;
    std::string complaint_;
};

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
