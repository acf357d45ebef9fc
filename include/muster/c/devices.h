/* Devices, named by keys such as "cpu". <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_device_info {
    size_t size;
    const char* key;
    const char* name;
    int64_t memory_bytes;  /* -1 if unknown */
    int64_t compute_units; /* -1 if unknown */
} muster_device_info;

/* The usable devices; the CPU has index 0. */
MUSTER_API muster_error* muster_device_count(int* out);
MUSTER_API muster_error* muster_device_at(int index, muster_device_info* out);

/* Where the calling thread's new tensors go. Each thread starts with the CPU. */
MUSTER_API muster_error* muster_current_device(const char** key);
MUSTER_API muster_error* muster_set_current_device(const char* key);

#ifdef __cplusplus
}
#endif
