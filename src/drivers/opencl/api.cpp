#include "drivers/opencl/api.hpp"

#include <fmt/core.h>

namespace muster::opencl {

const char* Api::bind(const SharedLibrary& library) {
#define MUSTER_BIND(name, ...) \
    if (!library.bind(name, "cl" #name)) return "cl" #name;
    MUSTER_OPENCL_FUNCTIONS(MUSTER_BIND)
#undef MUSTER_BIND
    return nullptr;
}

void Api::bind(PlatformId platform) {
    void* const* table = *reinterpret_cast<void* const* const*>(platform);
#define MUSTER_BIND(name, place, ...) name = reinterpret_cast<decltype(name)>(table[place]);
    MUSTER_OPENCL_FUNCTIONS(MUSTER_BIND)
#undef MUSTER_BIND
}

std::string status_text(Status status) {
#define MUSTER_NAME(name, value) \
    if (status == name) return "CL_" #name " (" #value ")";
    MUSTER_OPENCL_STATUSES(MUSTER_NAME)
#undef MUSTER_NAME
    return fmt::format("error {}", status);
}

}  // namespace muster::opencl
