/* Each device's caching allocator. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes held by a device's caching allocator. */
typedef struct muster_memory_info {
    size_t size;
    uint64_t active;
    uint64_t reserved; /* active, plus blocks kept for reuse */
    uint64_t peak_active;
    uint64_t peak_reserved;
} muster_memory_info;

#define MUSTER_NO_MEMORY_LIMIT UINT64_MAX

MUSTER_API muster_error* muster_memory_stats(const char* device, muster_memory_info* out);

/* The bytes of the host's memory that transfers to and from a card go through. */
MUSTER_API muster_error* muster_pinned_memory(const char* device, uint64_t* out);

MUSTER_API muster_error* muster_reset_peak_stats(const char* device);
MUSTER_API muster_error* muster_set_memory_limit(const char* device, uint64_t bytes);

/* Forgets the plans not in use, and returns a device's unused blocks to the system. */
MUSTER_API muster_error* muster_trim(const char* device);

/* A block that has been unused for this long, 10 seconds by default, goes back by itself. INFINITY means never. */
MUSTER_API muster_error* muster_set_idle_trim(double seconds);

#ifdef __cplusplus
}
#endif
