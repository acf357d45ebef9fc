// An OpenCL driver that lists one GPU and can do nothing with it. Its file's name says where it goes wrong: a copy
// called "crash-in-devices.so" or "hang-in-load.so". The places are load, platforms, devices, description and context.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string>

#include "drivers/opencl/api.hpp"

#define EXPORT extern "C" __attribute__((visibility("default")))

using namespace muster::opencl;

namespace {

void reach(const std::string& place) {
    Dl_info own{};
    ::dladdr(reinterpret_cast<void*>(&reach), &own);
    const std::string name = std::strrchr(own.dli_fname, '/') + 1;
    if (name == "crash-in-" + place + ".so") std::raise(SIGSEGV);
    if (name == "exit-in-" + place + ".so") ::_exit(3);
    if (name != "hang-in-" + place + ".so") return;
    std::signal(SIGTERM, SIG_IGN);
    for (;;) ::pause();
}

std::array<void*, 256> dispatch_table{};
void* const* const the_object = dispatch_table.data();  // both the platform and the device
void* const handle = const_cast<void* const**>(&the_object);

Status answer(const void* data, size_t bytes, size_t capacity, void* value, size_t* size) {
    if (size != nullptr) *size = bytes;
    if (value != nullptr) std::memcpy(value, data, std::min(bytes, capacity));
    return SUCCESS;
}

Status answer(const char* text, size_t capacity, void* value, size_t* size) {
    return answer(text, std::strlen(text) + 1, capacity, value, size);
}

template <class Id>
Status list_one(Id* ids, Uint* count) {
    if (ids != nullptr) *ids = static_cast<Id>(handle);
    if (count != nullptr) *count = 1;
    return SUCCESS;
}

Status platform_ids(Uint, PlatformId* ids, Uint* count) {
    reach("platforms");
    return list_one(ids, count);
}

Status platform_info(PlatformId, Uint, size_t capacity, void* value, size_t* size) {
    return answer("Mock cl_khr_icd", capacity, value, size);
}

Status device_ids(PlatformId, Flags type, Uint, DeviceId* ids, Uint* count) {
    reach("devices");
    return (type & DEVICE_TYPE_GPU) != 0 ? list_one(ids, count) : DEVICE_NOT_FOUND;
}

Status device_info(DeviceId, Uint question, size_t capacity, void* value, size_t* size) {
    reach("description");
    const auto number = [&](std::uint64_t n) { return answer(&n, sizeof n, capacity, value, size); };
    switch (question) {
        case DEVICE_NAME:
        case DRIVER_VERSION:
        case DEVICE_EXTENSIONS: return answer("Mock", capacity, value, size);
        case DEVICE_VERSION: return answer("OpenCL 1.2", capacity, value, size);
        case DEVICE_PROFILE: return answer("FULL_PROFILE", capacity, value, size);
        case DEVICE_PLATFORM: return answer(&handle, sizeof handle, capacity, value, size);
        case DEVICE_TYPE: return number(DEVICE_TYPE_GPU);
        case DEVICE_HOST_UNIFIED_MEMORY: return number(0);
        case DEVICE_GLOBAL_MEM_SIZE:
        case DEVICE_MAX_MEM_ALLOC_SIZE: return number(1 << 30);
        case DEVICE_LOCAL_MEM_SIZE: return number(1 << 16);
        default: return number(256);
    }
}

Context create_context(const std::intptr_t*, Uint, const DeviceId*, void (*)(const char*, const void*, size_t, void*),
                       void*, Status* status) {
    reach("context");
    *status = OUT_OF_RESOURCES;
    return nullptr;
}

__attribute__((constructor)) void load() {
    reach("load");
    const Api api{platform_ids, platform_info, device_ids, device_info, create_context};
#define PLACE(name, place, ...) dispatch_table[place] = reinterpret_cast<void*>(api.name);
    MUSTER_OPENCL_FUNCTIONS(PLACE)
}

}  // namespace

EXPORT void* clGetExtensionFunctionAddress(const char* name) {
    if (std::strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return reinterpret_cast<void*>(platform_ids);
    return std::strcmp(name, "clGetPlatformInfo") == 0 ? reinterpret_cast<void*>(platform_info) : nullptr;
}
