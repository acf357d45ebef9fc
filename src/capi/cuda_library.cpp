#include "muster/c/cuda_library.h"
#include "capi/boundary.hpp"
#include "muster/cuda_library.hpp"

using namespace muster;
using namespace muster::capi;

muster_error* muster_cuda_library(const char* name, void** out) {
    return give(__func__, out, [&] { return cuda_library(not_null(name, "the name")); });
}
