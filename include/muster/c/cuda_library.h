/* CUDA's libraries, for callers with work of their own. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Loads a library, and those that it needs, from the installation that Muster uses, and gives its handle for dlsym. The
 * handle lasts as long as the process; do not close it. The names are cublas, cublasLt, cudart, cufft, cupti, curand,
 * cusolver, cusparse, nvJitLink and nvrtc. It fails with MUSTER_ERROR_DEVICE_UNAVAILABLE if that installation lacks the
 * library, or if the process has two copies of it. */
MUSTER_API muster_error* muster_cuda_library(const char* name, void** out);

#ifdef __cplusplus
}
#endif
