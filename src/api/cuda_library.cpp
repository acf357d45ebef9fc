#include "muster/cuda_library.hpp"

#include "drivers/cuda_like/drivers.hpp"

namespace muster {

void* cuda_library(std::string_view name) { return cuda_like::load_cuda_library(name); }

}  // namespace muster
