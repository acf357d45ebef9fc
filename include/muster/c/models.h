/* ONNX models. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_model muster_model;

typedef int32_t muster_precision;
enum { MUSTER_PRECISION_STANDARD, MUSTER_PRECISION_STRICT, MUSTER_PRECISION_FAST };

/* Zero in any field but the size asks for its default. */
typedef struct muster_model_options {
    size_t size;
    const char* devices; /* keys joined by commas, or "auto" */
    int threads;         /* the most that one run may use */
    muster_precision precision;
    const char* const* outputs; /* any values of the graph, in place of the model's outputs */
    int output_count;
} muster_model_options;

/* `options` may be NULL. A file is mapped, and must not be rewritten while the model lives; bytes are copied. */
MUSTER_API muster_error* muster_model_load(const char* path, const muster_model_options* options, muster_model** out);
MUSTER_API muster_error* muster_model_from_bytes(const void* bytes, size_t size, const muster_model_options* options,
                                                 muster_model** out);

/* Takes NULL. */
MUSTER_API void muster_model_free(muster_model* model);

/* An input or output as the model declares it, with -1 for whatever it leaves open. */
typedef struct muster_value_info {
    size_t size;
    const char* name; /* lives as long as the model */
    muster_dtype dtype;
    int rank;
    int64_t shape[MUSTER_MAX_RANK];
} muster_value_info;

MUSTER_API muster_error* muster_model_input_count(const muster_model* model, int* out);
MUSTER_API muster_error* muster_model_output_count(const muster_model* model, int* out);
MUSTER_API muster_error* muster_model_input(const muster_model* model, int index, muster_value_info* out);
MUSTER_API muster_error* muster_model_output(const muster_model* model, int index, muster_value_info* out);

/* Takes every input and gives every output, in the model's order. Outputs are contiguous host tensors. */
MUSTER_API muster_error* muster_model_run(const muster_model* model, const muster_tensor* const* inputs,
                                          int input_count, muster_tensor** outputs, int output_count);

#ifdef __cplusplus
}
#endif
