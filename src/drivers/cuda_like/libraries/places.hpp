#pragma once

// Where vendors' libraries are installed. Every list here has only folders that exist, each once, the best first.

#include <cstdint>
#include <string>
#include <vector>

namespace muster::cuda_like {

using Folders = std::vector<std::string>;

struct Places {
    static Places of_this_process();
    static void add_package_folder(std::string folder);  ///< to this process's

    std::string own_folder;    ///< of Muster's library, from which pip's packages are found
    std::string conda_prefix;  ///< empty if there is none, as is the next
    std::string rocm_path;
    std::string root;         ///< put before the system's folders
    Folders package_folders;  ///< where pip installs, apart from around `own_folder`
};

/// Those of a Python environment are the ones that its other packages load.
enum class Origin : std::uint8_t { environment, any };

/// The installations of one major version of CUDA's libraries: pip's and conda's, then toolkits and the system's.
std::vector<Folders> cuda_installations(const Places& places, int major, Origin origin = Origin::any);

/// Whether the user has asked for a library of this name, by putting its folder in LD_LIBRARY_PATH.
bool is_on_library_path(const std::string& name);

/// The installation that a library of that major version is part of.
Folders installation_of(const std::string& library, int major);

Folders cuda_driver_folders(const Places& places);
Folders hip_folders(const Places& places, Origin origin = Origin::any);

/// The files of this name in these folders, each once.
std::vector<std::string> files_named(const Folders& folders, const std::string& name);

}  // namespace muster::cuda_like
