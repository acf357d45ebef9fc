#include "drivers/cuda_like/libraries/places.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/fork_safe_mutex.hpp"
#include "base/text.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"

namespace muster::cuda_like {
namespace {

#ifdef __aarch64__
constexpr const char* multiarch_folder = "/usr/lib/aarch64-linux-gnu";
constexpr const char* conda_target = "/targets/sbsa-linux/lib";
#else
constexpr const char* multiarch_folder = "/usr/lib/x86_64-linux-gnu";
constexpr const char* conda_target = "/targets/x86_64-linux/lib";
#endif

/// Leaves out paths that are missing, or that lead where an earlier one did.
class Distinct {
public:
    std::vector<std::string> operator()(const std::vector<std::string>& paths) {
        std::vector<std::string> kept;
        for (const std::string& path : paths) {
            const auto number = file_number(path);
            if (!number || std::find(seen_.begin(), seen_.end(), *number) != seen_.end()) continue;
            seen_.push_back(*number);
            kept.push_back(path);
        }
        return kept;
    }

private:
    std::vector<FileNumber> seen_;
};

struct AddedFolders {
    ForkSafeMutex mutex{LockRank::leaf};
    Folders folders;
};

AddedFolders& added_folders() {
    static auto* const instance = new AddedFolders;
    return *instance;
}

/// Where a package of this name is if pip installed it: on Python's path, or beside Muster.
Folders package_folders(const Places& places, const std::string& package) {
    Folders folders;
    for (const std::string& folder : places.package_folders) folders.push_back(folder + '/' + package);
    if (places.own_folder.empty()) return folders;
    for (const char* way : {"/../", "/", "/../../"})
        folders.push_back(resolved_path(places.own_folder + way + package));
    return folders;
}

/// The wheels of CUDA 12 have a folder each. Later ones share a folder named for their version.
Folders wheel_folders(const std::string& nvidia, int major) {
    if (major > 12) return {nvidia + "/cu" + std::to_string(major) + "/lib"};
    Folders folders;
    for (const char* wheel : {"cuda_nvrtc", "cublas", "cuda_cupti", "cuda_runtime", "nvjitlink", "cusparse", "cusolver",
                              "cufft", "curand"}) {
        folders.push_back(nvidia + '/' + wheel + "/lib");
    }
    return folders;
}

Folders toolkit_folders(const std::string& toolkit) {
    return {toolkit + "/lib64", toolkit + "/lib", toolkit + "/extras/CUPTI/lib64"};
}

Folders system_folders(const Places& places) {
    return {places.root + multiarch_folder, places.root + "/usr/lib64", places.root + "/usr/lib/wsl/lib"};
}

}  // namespace

Places Places::of_this_process() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::string(value != nullptr ? value : "");
    };
    // A bare name has no folder, and the current one must never be searched.
    const std::string own = own_library_path();
    const std::scoped_lock lock(added_folders().mutex);
    return {own.starts_with('/') ? folder_part(own) : "", variable("CONDA_PREFIX"), variable("ROCM_PATH"), "",
            added_folders().folders};
}

void Places::add_package_folder(std::string folder) {
    const std::scoped_lock lock(added_folders().mutex);
    added_folders().folders.push_back(std::move(folder));
}

bool is_on_library_path(const std::string& name) {
    const char* path = std::getenv("LD_LIBRARY_PATH");
    return std::ranges::any_of(split(path != nullptr ? path : "", ':'), [&](std::string_view folder) {
        return !folder.empty() && file_number(std::string(folder) + '/' + name);
    });
}

std::vector<Folders> cuda_installations(const Places& places, int major, Origin origin) {
    std::vector<Folders> installations;
    Distinct distinct;
    const auto add = [&](const Folders& folders) {
        if (Folders kept = distinct(folders); !kept.empty()) installations.push_back(std::move(kept));
    };
    for (const std::string& nvidia : package_folders(places, "nvidia")) add(wheel_folders(nvidia, major));
    if (!places.conda_prefix.empty()) add({places.conda_prefix + "/lib", places.conda_prefix + conda_target});
    if (origin == Origin::environment) return installations;
    add(toolkit_folders(places.root + "/usr/local/cuda"));
    for (const std::string& toolkit : newest_entries(places.root + "/usr/local", "cuda-"))
        add(toolkit_folders(toolkit));
    for (const std::string& folder : system_folders(places)) add({folder});
    return installations;
}

Folders installation_of(const std::string& library, int major) {
    const std::string folder = folder_part(resolved_path(library));
    const std::string above = folder_part(folder_part(folder));
    if (name_part(above) == "nvidia") {
        Folders folders = wheel_folders(above, major);
        folders.insert(folders.begin(), folder);
        return Distinct()(folders);
    }
    const std::string toolkit = name_part(above) == "targets" ? folder_part(above) : folder_part(folder);
    Folders folders{folder, toolkit + "/extras/CUPTI/lib64"};
    if (library.starts_with('/')) folders.insert(folders.begin(), folder_part(library));
    return Distinct()(folders);
}

Folders cuda_driver_folders(const Places& places) {
    Folders folders = system_folders(places);
    const std::string multiarch = folders.front();
    folders.insert(folders.end(), {multiarch + "/tegra", multiarch + "/nvidia", places.root + "/usr/local/nvidia/lib64",
                                   places.root + "/usr/local/cuda/compat"});
    return Distinct()(folders);
}

Folders hip_folders(const Places& places, Origin origin) {
    Folders folders = package_folders(places, "_rocm_sdk_core/lib");
    for (const std::string& folder : package_folders(places, "torch/lib")) folders.push_back(folder);
    if (!places.conda_prefix.empty()) folders.push_back(places.conda_prefix + "/lib");
    if (origin == Origin::environment) return Distinct()(folders);
    if (!places.rocm_path.empty()) folders.push_back(places.rocm_path + "/lib");
    folders.push_back(places.root + "/opt/rocm/lib");
    for (const std::string& rocm : newest_entries(places.root + "/opt", "rocm-")) folders.push_back(rocm + "/lib");
    for (const std::string& folder : system_folders(places)) folders.push_back(folder);
    return Distinct()(folders);
}

std::vector<std::string> files_named(const Folders& folders, const std::string& name) {
    std::vector<std::string> paths;
    for (const std::string& folder : folders) paths.push_back(folder + '/' + name);
    return Distinct()(paths);
}

}  // namespace muster::cuda_like
