#pragma once

#include <string_view>

#include "muster/export.h"

namespace muster {

/// For callers with CUDA work of their own: loads a library, and those that it needs, from the installation that Muster
/// uses, and gives its handle for `dlsym`. The handle lasts as long as the process; do not close it.
///
/// The names are cublas, cublasLt, cudart, cufft, cupti, curand, cusolver, cusparse, nvJitLink and nvrtc. Throws
/// ErrorCode::device_unavailable if that installation lacks the library, or if the process has two copies of it.
MUSTER_API void* cuda_library(std::string_view name);

}  // namespace muster
