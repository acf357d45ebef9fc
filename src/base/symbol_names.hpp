#pragma once

#include <string>

namespace muster {

/// As it was written in C++; unchanged if it is not mangled.
std::string demangled(const char* symbol);

/// Of the exported function that begins at this address; empty if there is none.
std::string function_name(const void* address);

}  // namespace muster
