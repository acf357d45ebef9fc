/* Stopping runs. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include <stddef.h>

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Stops the runs that were given it, with MUSTER_ERROR_CANCELLED. A cancelled token stays so. */
typedef struct muster_cancel_token muster_cancel_token;

MUSTER_API muster_error* muster_cancel_token_create(muster_cancel_token** out);

/* From any thread, or from a signal handler. These three take NULL. */
MUSTER_API void muster_cancel(const muster_cancel_token* token);
MUSTER_API int muster_is_cancelled(const muster_cancel_token* token);
MUSTER_API void muster_cancel_token_free(muster_cancel_token* token);

typedef struct muster_stop_options {
    size_t size;
    double timeout;                    /* in seconds from the call; zero for none */
    const muster_cancel_token* cancel; /* may be NULL */
} muster_stop_options;

#ifdef __cplusplus
}
#endif
