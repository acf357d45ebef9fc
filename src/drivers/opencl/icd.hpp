#pragma once

// Installable client drivers (cl_khr_icd), reached without the system's loader. That starts every one of them at its
// first call, so it cannot be used where one crashes or hangs.

#include <string>
#include <vector>

#include "drivers/opencl/api.hpp"

namespace muster::opencl {

struct Platform {
    Api cl;
    PlatformId id = nullptr;
};

/// The names or paths of the libraries that the loader would load, each once.
std::vector<std::string> installed_icds();

/// None if the library is no ICD, or cannot be loaded.
std::vector<Platform> platforms_of_icd(const std::string& icd);

/// As ocl-icd does, which is the usual loader: those with the most GPUs first, then CPUs, then any devices.
void sort_as_the_loader_does(std::vector<Platform>& platforms);

}  // namespace muster::opencl
