#include "base/symbol_names.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace muster {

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
