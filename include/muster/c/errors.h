/* The version, and errors. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "muster/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
MUSTER_API const char* muster_version(void);

typedef struct muster_error muster_error;

enum {
    MUSTER_OK = 0,
    MUSTER_ERROR_INVALID_ARGUMENT = 1,
    MUSTER_ERROR_INVALID_FILE = 2,
    MUSTER_ERROR_UNSUPPORTED = 3,
    MUSTER_ERROR_IO = 4,
    MUSTER_ERROR_OUT_OF_MEMORY = 5,
    MUSTER_ERROR_DEVICE_UNAVAILABLE = 6,
    MUSTER_ERROR_INTERNAL = 7,
    MUSTER_ERROR_DEVICE_LOST = 8,
    MUSTER_ERROR_DEVICE_ERROR = 9,
    MUSTER_ERROR_INVALID_STATE = 10,
    MUSTER_ERROR_CANCELLED = 11
};

/* All three take NULL, whose code is MUSTER_OK and whose message is empty. A message lives as long as its error. */
MUSTER_API int muster_error_code(const muster_error* error);
MUSTER_API const char* muster_error_message(const muster_error* error);
MUSTER_API void muster_error_free(muster_error* error);

#ifdef __cplusplus
}
#endif
