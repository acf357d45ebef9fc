#pragma once

#include <cstdlib>
#include <cstring>

#define STAND_IN_API extern "C" __attribute__((visibility("default")))

namespace stand_in {

inline const char* setting(const char* variable, const char* otherwise = "") {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : otherwise;
}

inline bool is_omitted(const char* name) {
    const char* list = setting("STAND_IN_OMIT");
    const size_t length = std::strlen(name);
    for (const char* at = list; (at = std::strstr(at, name)) != nullptr; at += length) {
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0')) return true;
    }
    return false;
}

using Symbol = void (*)();

}  // namespace stand_in

/// Exports a function. The loader asks the resolver for its address, so `dlsym` finds none for one that is omitted.
#define STAND_IN_EXPORT(name, ...)                                                                      \
    extern "C" stand_in::Symbol resolve_##name() {                                                      \
        return stand_in::is_omitted(#name) ? nullptr : reinterpret_cast<stand_in::Symbol>(__VA_ARGS__); \
    }                                                                                                   \
    STAND_IN_API void name() __attribute__((ifunc("resolve_" #name)))
