/* What a device is and how it is doing. <muster/muster.h> has the rules that all functions keep.
 * An unknown integer is -1, an unknown real is NaN and an unknown text is NULL. Looking creates no context. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_description {
    size_t size;
    const char* name;
    const char* family;       /* "cpu", "cuda", "hip", "opencl" or "vulkan" */
    const char* architecture; /* such as "sm_90" */
    const char* uuid;
    const char* pci_address;
    int integrated; /* whether its memory is the host's */
} muster_description;

/* Every device has all the ops that muster_op_name lists. */
typedef struct muster_capabilities {
    size_t size;
    uint32_t dtypes; /* has the bit 1 << MUSTER_F32, and so on, for each type that works */
    int max_rank;
    int64_t memory_bytes;
    int64_t compute_units;
    int64_t clock_mhz;
    double power_limit_watts;
} muster_capabilities;

/* Of all the device's users. */
typedef struct muster_memory_usage {
    size_t size;
    int64_t used_bytes;
    int64_t free_bytes;
    int64_t total_bytes;
} muster_memory_usage;

typedef struct muster_status {
    size_t size;
    int online;    /* it takes work */
    int busy;      /* work of this process is running or queued on it */
    int lost;      /* it has failed */
    int suspended; /* the card is powered down, and was left so */
    int64_t memory_used_bytes;
    int64_t memory_free_bytes;
    int64_t memory_total_bytes;
    double fragmentation; /* the share of Muster's reserved bytes that lies unused, from 0 to 1 */
    double temperature_celsius;
    double power_watts;
    double power_limit_watts;
    double utilization_percent;
    char last_error[512]; /* empty if there is none; cut short if it is longer */
} muster_status;

/* An operation is one op, one run of a model or graph, or one copy. Rates cover the time since the previous call. */
typedef struct muster_metrics {
    size_t size;
    uint64_t operations; /* in all, with those that failed */
    uint64_t failures;
    double operations_per_second;
    double error_rate;
    double latency_seconds;             /* how long one kept its caller */
    double throughput_bytes_per_second; /* of copies to and from the device */
    double bandwidth_bytes_per_second;  /* of the host's memory; for the CPU only */
    double utilization_percent;
    double power_watts;
    double temperature_celsius;
} muster_metrics;

MUSTER_API muster_error* muster_device_describe(const char* device, muster_description* out);
MUSTER_API muster_error* muster_device_capabilities(const char* device, muster_capabilities* out);
MUSTER_API muster_error* muster_device_status(const char* device, muster_status* out);
MUSTER_API muster_error* muster_device_metrics(const char* device, muster_metrics* out);

/* Unlike the status, this fails if the driver does. */
MUSTER_API muster_error* muster_device_memory_usage(const char* device, muster_memory_usage* out);

/* Fails unless the device is NVIDIA's. */
MUSTER_API muster_error* muster_device_compute_capability(const char* device, int* major, int* minor);

/* Whether it takes work, and whether anyone in this process has a context on it. */
MUSTER_API muster_error* muster_device_is_available(const char* device, int* out);
MUSTER_API muster_error* muster_device_has_context(const char* device, int* out);

/* First use initialises a device too. Shutting down and resetting wait for its work, and free its raw allocations and
 * cached blocks. After a shutdown it refuses work until it is initialised or reset; a reset also clears its error. */
MUSTER_API muster_error* muster_device_initialize(const char* device);
MUSTER_API muster_error* muster_device_shutdown(const char* device);
MUSTER_API muster_error* muster_device_reset(const char* device);
MUSTER_API muster_error* muster_device_synchronize(const char* device);

/* Memory straight from the driver, outside the cache, its statistics and its limit. */
typedef struct muster_allocation muster_allocation;

typedef struct muster_allocation_info {
    size_t size;
    const char* device;
    void* data; /* the address, or for OpenCL the cl_mem; NULL once the memory has been freed */
    size_t bytes;
    int is_host_memory;
} muster_allocation_info;

MUSTER_API muster_error* muster_device_allocate(const char* device, size_t bytes, muster_allocation** out);
MUSTER_API muster_error* muster_allocation_describe(const muster_allocation* allocation, muster_allocation_info* out);

/* Frees the memory but not the handle. Fails if another device owns it. */
MUSTER_API muster_error* muster_device_free(const char* device, const muster_allocation* allocation);

/* Frees the handle, and the memory if that has not been done. Takes NULL. */
MUSTER_API void muster_allocation_free(muster_allocation* allocation);

#ifdef __cplusplus
}
#endif
