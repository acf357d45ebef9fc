#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "base/library_files.hpp"

namespace muster {

SharedLibrary::SharedLibrary(const std::string& name_or_path, int flags)
    : handle_(::dlopen(name_or_path.c_str(), flags | RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    const char* complaint = ::dlerror();
    error_ = complaint != nullptr ? complaint : name_or_path + " is not loaded";
}

SharedLibrary SharedLibrary::open(const std::string& name_or_path) { return {name_or_path, 0}; }
SharedLibrary SharedLibrary::already_loaded(const std::string& name_or_path) { return {name_or_path, RTLD_NOLOAD}; }

std::string SharedLibrary::path() const {
    link_map* map = nullptr;
    return handle_ != nullptr && ::dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* SharedLibrary::symbol(const char* name) const { return handle_ != nullptr ? ::dlsym(handle_, name) : nullptr; }

std::string own_library_path() {
    Dl_info info{};
    if (::dladdr(reinterpret_cast<void*>(&own_library_path), &info) == 0 || info.dli_fname == nullptr) return {};
    return resolved_path(info.dli_fname);
}

}  // namespace muster
