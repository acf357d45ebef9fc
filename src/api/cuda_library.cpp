#include "muster/cuda_library.hpp"

#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/libraries/places.hpp"

namespace muster {

void* cuda_library(std::string_view name) { return cuda_like::load_cuda_library(name); }

void add_package_folders(const std::vector<std::filesystem::path>& folders) {
    for (const std::filesystem::path& folder : folders) {
        if (folder.is_absolute()) cuda_like::Places::add_package_folder(folder);
    }
}

}  // namespace muster
