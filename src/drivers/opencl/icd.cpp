#include "drivers/opencl/icd.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>

#include "sys/library_files.hpp"
#include "sys/system_files.hpp"

namespace muster::opencl {
namespace {

std::string variable_or(const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

// The Khronos loader reads OCL_ICD_FILENAMES. The rest is as in ocl-icd's manual, libOpenCL(7).
std::vector<std::string> installed_icds() {
    std::vector<std::string> icds;
    const auto add = [&](std::string_view library) {
        if (!library.empty() && std::ranges::count(icds, library) == 0) icds.emplace_back(library);
    };
    const auto add_named_in = [&](const std::string& file) {
        const std::string text = read_system_line(file);
        add(trimmed(std::string_view(text).substr(0, text.find('\n'))));
    };
    const std::string listed = variable_or("OCL_ICD_FILENAMES", "");
    for (const std::string_view library : split(listed, ':')) add(library);

    const std::string folder = variable_or("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
    const std::string chosen = variable_or("OCL_ICD_VENDORS", folder);
    if (chosen == folder || file_number(chosen + "/.")) {
        for (const std::string& file : system_entries(chosen)) {
            if (file.ends_with(".icd")) add_named_in(file);
        }
    } else if (chosen.ends_with(".icd")) {
        const bool is_in_folder = name_part(chosen) == chosen && file_number(folder + '/' + chosen);
        add_named_in(is_in_folder ? folder + '/' + chosen : chosen);
    } else {
        add(chosen);
    }
    return icds;
}

std::vector<Platform> platforms_of_icd(const std::string& icd) {
    const SharedLibrary library = SharedLibrary::open_lazily(icd);
    void* (*find_extension)(const char*) = nullptr;
    if (!library.bind(find_extension, "clGetExtensionFunctionAddress")) return {};
    auto* get_ids = reinterpret_cast<decltype(Api::GetPlatformIDs)>(find_extension("clIcdGetPlatformIDsKHR"));
    if (get_ids == nullptr && !library.bind(get_ids, "clIcdGetPlatformIDsKHR")) return {};

    std::vector<PlatformId> ids;
    query_list(ids, get_ids);
    std::vector<Platform> platforms(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
        platforms[i].id = ids[i];
        platforms[i].cl.bind(ids[i]);
    }
    return platforms;
}

void sort_as_the_loader_does(std::vector<Platform>& platforms) {
    std::ranges::stable_sort(platforms, std::greater(), [](const Platform& platform) {
        const auto count = [&](Flags type) {
            Uint devices = 0;
            return platform.cl.GetDeviceIDs(platform.id, type, 0, nullptr, &devices) == SUCCESS ? devices : 0;
        };
        return std::array{count(DEVICE_TYPE_GPU), count(DEVICE_TYPE_CPU), count(DEVICE_TYPE_ALL)};
    });
}

}  // namespace muster::opencl
