#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "muster/export.h"

namespace muster {

/// For callers with CUDA work of their own: loads a library, and those that it needs, from the installation that Muster
/// uses, and gives its handle for `dlsym`. The handle lasts as long as the process; do not close it.
///
/// The names are cublas, cublasLt, cudart, cufft, cupti, curand, cusolver, cusparse, nvJitLink and nvrtc. Throws
/// ErrorCode::device_unavailable if that installation lacks the library, or if others have loaded two copies of it.
MUSTER_API void* cuda_library(std::string_view name);

/// Names folders into which pip installs, such as site-packages, so that GPU vendors' wheels there are found. Call it
/// before devices are listed. The Python module passes its `sys.path`. Relative paths are ignored.
MUSTER_API void add_package_folders(const std::vector<std::filesystem::path>& folders);

}  // namespace muster
