#pragma once

#include <string>
#include <vector>

#include "base/shared_library.hpp"
#include "drivers/cuda_like/libraries/places.hpp"
#include "hal/diagnosis.hpp"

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

    /// Why the first file that exists could not be loaded, in brackets after a space; empty if no file exists.
    std::string complaint() const { return complaint_.empty() ? "" : " (" + complaint_ + ')'; }

private:
    bool take(const SharedLibrary& library, const std::string& attempt);

    SharedLibrary library_;
    hal::LibrarySearch record_;
    std::string complaint_;
};

}  // namespace muster::cuda_like
