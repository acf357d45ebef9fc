#pragma once

#include <string>
#include <vector>

#include "hal/diagnosis.hpp"
#include "hal/driver.hpp"

namespace muster::cuda_like {

/// Has the devices "cuda:N", numbered as CUDA numbers them. One that fails is left out, and leaves a gap.
std::unique_ptr<hal::Driver> make_cuda_driver();

/// Has the devices "hip:N", likewise.
std::unique_ptr<hal::Driver> make_hip_driver();

struct LibraryScan {
    std::vector<hal::Conflict> conflicts;  ///< several files of one family and major version
    std::vector<std::string> warnings;     ///< families of which several major versions are loaded
};

/// Looks at the CUDA libraries that the process has now. It loads nothing, and finds nothing if it cannot look.
LibraryScan scan_loaded_libraries();

/// The loader's handle of "cusolver" or the like, from the stack that the CUDA driver uses. It needs no device.
/// Throws ErrorCode::device_unavailable if the stack lacks it or it is in a conflict.
void* load_cuda_library(std::string_view name);

}  // namespace muster::cuda_like
