#include "drivers/cuda_like/libraries/search.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "sys/library_files.hpp"

namespace muster::cuda_like {

bool Search::take(const SharedLibrary& library, const std::string& attempt) {
    library_ = library;
    record_.tried.push_back(attempt);
    record_.path = library.path();
    return true;
}

bool Search::try_loaded(const std::string& name) {
    if (library_) return true;
    const SharedLibrary library = SharedLibrary::already_loaded(name);
    return library && take(library, name + " (already in the process)");
}

bool Search::try_open(const std::string& name_or_path) {
    if (library_) return true;
    const SharedLibrary library = SharedLibrary::open(name_or_path);
    if (library) return take(library, name_or_path);

    // The loader begins its complaint with the file at fault, which may be one that this library needs.
    const std::string& error = library.error();
    const bool is_about_it = error.starts_with(name_or_path + ": ");
    const std::string attempt = is_about_it ? error : name_or_path + ": " + error;
    if (std::find(record_.tried.begin(), record_.tried.end(), attempt) != record_.tried.end()) return false;
    record_.tried.push_back(attempt);
    if (!library.is_broken()) return false;
    if (name_or_path.find('/') != std::string::npos) log(LogLevel::warning, "cannot load " + attempt);
    if (complaint_.empty()) complaint_ = library.complaint();
    return false;
}

Unusable Search::unusable(const Unusable& if_absent) const {
    return is_broken() ? Unusable{hal::Problem::driver_error, complaint_, SharedLibrary::advice_if_broken} : if_absent;
}

bool Search::try_folders(const Folders& folders, const std::string& name) {
    for (const std::string& file : files_named(folders, name)) try_open(file);
    return static_cast<bool>(library_);
}

bool Search::try_everywhere(const Folders& folders, const std::vector<std::string>& names) {
    for (const std::string& name : names) try_loaded(name);
    for (const std::string& name : names) try_open(name);
    for (const std::string& folder : folders) {
        for (const std::string& name : names) try_folders({folder}, name);
    }
    try_open(record_.family + ".so");
    if (!try_folders(folders, record_.family + ".so")) return false;
    for (const std::string& name : names) note_rivals(folders, name);
    return true;
}

void Search::note_rivals(const Folders& folders, const std::string& name) {
    std::vector<std::string>& shadowed = record_.shadowed;
    for (const std::string& file : files_named(folders, name)) {
        const bool is_known = std::find(shadowed.begin(), shadowed.end(), file) != shadowed.end();
        if (!is_known && file_number(file) != file_number(record_.path)) shadowed.push_back(file);
    }
}

}  // namespace muster::cuda_like
