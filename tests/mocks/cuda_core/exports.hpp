#pragma once

#include <cstdlib>
#include <cstring>

#define MOCK_API extern "C" __attribute__((visibility("default")))

namespace mock {

inline const char* setting(const char* variable, const char* otherwise = "") {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : otherwise;
}

inline bool is_omitted(const char* name) {
    const char* list = setting("MOCK_OMIT");
    const size_t length = std::strlen(name);
    for (const char* at = list; (at = std::strstr(at, name)) != nullptr; at += length) {
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0')) return true;
    }
    return false;
}

using Symbol = void (*)();

}  // namespace mock

/// Exports a function. The loader asks the resolver for its address, so `dlsym` finds none for one that is omitted.
#define MOCK_EXPORT(name, ...)                                                                  \
    extern "C" mock::Symbol resolve_##name() {                                                  \
        return mock::is_omitted(#name) ? nullptr : reinterpret_cast<mock::Symbol>(__VA_ARGS__); \
    }                                                                                           \
    MOCK_API void name() __attribute__((ifunc("resolve_" #name)))
