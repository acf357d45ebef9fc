/* Muster's C API (C99). Everything may be called from any thread.
 *
 * A function that can fail returns NULL on success, and otherwise an error that the caller frees. It writes its
 * outputs only on success. A pointer may be NULL only where its comment says so, or where it points to no elements.
 * Flags are true when not zero. Set the `size` of a struct to its sizeof before passing it, in either direction.
 * Texts that Muster hands out are terminated, and live as long as the process unless said otherwise. */
#pragma once

#include "muster/c/cancel.h"
#include "muster/c/cuda_library.h"
#include "muster/c/device_state.h"
#include "muster/c/devices.h"
#include "muster/c/discovery.h"
#include "muster/c/errors.h"
#include "muster/c/files.h"
#include "muster/c/generation.h"
#include "muster/c/graphs.h"
#include "muster/c/memory.h"
#include "muster/c/models.h"
#include "muster/c/native.h"
#include "muster/c/ops.h"
#include "muster/c/planning.h"
#include "muster/c/pool.h"
#include "muster/c/sessions.h"
#include "muster/c/tensors.h"
#include "muster/c/tracing.h"
