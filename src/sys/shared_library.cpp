#include "sys/shared_library.hpp"
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <cstdlib>
#include <memory>
#include <string_view>
#include "sys/library_files.hpp"

namespace muster {

SharedLibrary::SharedLibrary(const std::string& name_or_path, int flags)
    : handle_(::dlopen(name_or_path.c_str(), flags | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    const char* message = ::dlerror();
    error_ = message != nullptr ? message : name_or_path + " is not loaded";
    if (message == nullptr) return;

    // The message begins with the file at fault, by its path if that was found. The rest is in the user's language.
    const std::string culprit = error_.substr(0, error_.find(": "));
    const bool exists = culprit.find('/') != std::string::npos && file_number(culprit);
    if (exists || name_part(culprit) != name_part(name_or_path)) {
        complaint_ = name_or_path + " is installed but cannot be loaded: " + error_;
    }
}

SharedLibrary SharedLibrary::open(const std::string& name_or_path) { return {name_or_path, RTLD_NOW}; }
SharedLibrary SharedLibrary::open_lazily(const std::string& name_or_path) { return {name_or_path, RTLD_LAZY}; }
SharedLibrary SharedLibrary::already_loaded(const std::string& name_or_path) {
    return {name_or_path, RTLD_NOW | RTLD_NOLOAD};
}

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

std::string demangled(const char* symbol) {
    if (!std::string_view(symbol).starts_with("_Z")) return symbol;  // or "f" would come out as "float"
    const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                      std::free);
    return name ? name.get() : symbol;
}

std::string function_name(const void* address) {
    Dl_info info{};
    const bool is_known = ::dladdr(address, &info) != 0 && info.dli_sname != nullptr && info.dli_saddr == address;
    return is_known ? demangled(info.dli_sname) : "";
}

}  // namespace muster
