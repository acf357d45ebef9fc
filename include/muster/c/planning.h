/* Where work should go. <muster/muster.h> has the rules that all functions keep, and <muster/planning.hpp> what these
 * compute. `devices` is keys joined by commas; "auto" or NULL is every usable device. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* -1 stands for a figure that the device does not have. */
typedef struct muster_calibration {
    size_t size;
    double f32_gflops;
    double f64_gflops;
    double h2d_gb_s;
    double d2h_gb_s;
    double launch_us;
    double break_even_flops;
    int64_t break_even_size;
} muster_calibration;

/* Measures for about a second, unless there are saved figures and `again` is false. */
MUSTER_API muster_error* muster_calibrate(const char* device, int again, muster_calibration* out);

/* In GFLOP/s; 0 if the device cannot compute in the type. */
MUSTER_API muster_error* muster_device_rate(const char* device, muster_dtype dtype, double* out);

/* -1 if its memory is unknown. */
MUSTER_API muster_error* muster_device_budget_bytes(const char* device, int64_t* out);

/* Writes up to `capacity` keys, the fastest first, and how many there are in all. */
MUSTER_API muster_error* muster_rank_devices(muster_dtype dtype, const char* devices, const char** keys, int capacity,
                                             int* count);

/* A NULL `resident_on` is the CPU. */
MUSTER_API muster_error* muster_predict_seconds(const char* device, double flops, double bytes_moved,
                                                muster_dtype dtype, const char* resident_on, double* out);
MUSTER_API muster_error* muster_best_device(double flops, double bytes_moved, muster_dtype dtype, const char* devices,
                                            const char* resident_on, const char** key);

typedef struct muster_plan muster_plan;

/* Each of `device_count` devices has a rate and a budget. `*out` is NULL if there is no plan, which differs from the
 * empty plan of no items. */
MUSTER_API muster_error* muster_plan_batch(int64_t items, const double* rates, const uint64_t* budget_bytes,
                                           int device_count, uint64_t fixed_bytes, uint64_t item_bytes,
                                           muster_plan** out);

/* Chunks are in item order, which is by descending rate of their devices. `device` is an index into the rates. */
MUSTER_API muster_error* muster_plan_chunk_count(const muster_plan* plan, int64_t* out);
MUSTER_API muster_error* muster_plan_chunk(const muster_plan* plan, int64_t index, int* device, int64_t* begin,
                                           int64_t* end);

/* Takes NULL. */
MUSTER_API void muster_plan_free(muster_plan* plan);

#ifdef __cplusplus
}
#endif
