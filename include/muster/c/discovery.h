/* What the drivers found, and why a GPU is not used. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The GPUs that "auto" would use, each card counted once. */
MUSTER_API muster_error* muster_gpu_count(int* out);

/* Why "auto" would use the CPU alone; empty if it would not. The text is cut short to fit, with its terminator. */
MUSTER_API muster_error* muster_cpu_only_reason(char* text, size_t capacity);

/* Each driver is tried in a child process before it is loaded, and given up if that crashes or takes too long. This
 * sets the limit, in place of MUSTER_PROBE_SECONDS or the default of 10. 0 loads drivers untried. */
MUSTER_API muster_error* muster_isolate_probes(double seconds);

/* The texts that a report hands out live as long as it does. */
typedef struct muster_doctor_report muster_doctor_report;

/* The last three are empty if the driver is usable. */
typedef struct muster_driver_info {
    size_t size;
    const char* name;
    int usable;
    const char* problem; /* such as "library_missing" */
    const char* reason;
    const char* advice;
} muster_driver_info;

/* Probes every driver, and looks for conflicts among the libraries that this process has now. */
MUSTER_API muster_error* muster_doctor(muster_doctor_report** out);
MUSTER_API muster_error* muster_doctor_driver_count(const muster_doctor_report* report, int* out);
MUSTER_API muster_error* muster_doctor_driver(const muster_doctor_report* report, int index, muster_driver_info* out);

/* All of it, as `muster doctor --json` prints it. */
MUSTER_API muster_error* muster_doctor_json(const muster_doctor_report* report, const char** out);

/* Takes NULL. */
MUSTER_API void muster_doctor_free(muster_doctor_report* report);

#ifdef __cplusplus
}
#endif
