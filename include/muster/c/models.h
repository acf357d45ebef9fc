/* ONNX models. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_model muster_model;

typedef int32_t muster_precision;
enum { MUSTER_PRECISION_STANDARD, MUSTER_PRECISION_STRICT, MUSTER_PRECISION_FAST };

/* For eager ops, and for graphs that are captured from now on. It is strict at first. */
MUSTER_API muster_error* muster_set_op_precision(muster_precision precision);

/* Zero in any field but the size asks for its default. */
typedef struct muster_model_options {
    size_t size;
    const char* devices; /* keys joined by commas, or "auto" */
    int threads;         /* the most that one run may use */
    muster_precision precision;
    const char* const* outputs; /* any values of the graph, in place of the model's outputs */
    int output_count;
    const char* pool;  /* "cls" or "mean" turns each output of [rows, tokens, features] into one vector a row */
    int normalize;     /* scales the vectors of each float output to length 1 */
    const char* cache; /* a folder for the CPU's packed weights, which processes then share; by default none */
} muster_model_options;

/* `options` may be NULL. A run that needs weights from a file rewritten since fails; bytes are copied. */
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

/* Further inputs, whose initializers serve unless a run gives them by name. */
MUSTER_API muster_error* muster_model_overridable_count(const muster_model* model, int* out);
MUSTER_API muster_error* muster_model_overridable(const muster_model* model, int index, muster_value_info* out);

/* The file's metadata_props, in the order of their keys. The texts live as long as the model. */
MUSTER_API muster_error* muster_model_metadata_count(const muster_model* model, int* out);
MUSTER_API muster_error* muster_model_metadata(const muster_model* model, int index, const char** key,
                                               const char** value);

enum { MUSTER_VALUE_SEQUENCE = 1, MUSTER_VALUE_OPTIONAL = 2 };

/* Which of those the input or output of this name is declared to be. */
MUSTER_API muster_error* muster_model_value_flags(const muster_model* model, const char* name, int* out);

typedef int32_t muster_score_kind;
enum { MUSTER_SCORES_LOGITS, MUSTER_SCORES_PROBABILITIES, MUSTER_SCORES_LOG_PROBABILITIES };

/* What the numbers of an output are, as the operators that compute it show. */
MUSTER_API muster_error* muster_model_score_kind(const muster_model* model, const char* output, muster_score_kind* out);

/* The `count` likeliest classes of each row of scores, or all if there are fewer, best first: int64 indices and float64
 * probabilities, both host tensors [rows, count]. */
MUSTER_API muster_error* muster_rank(const muster_tensor* scores, int count, muster_score_kind kind,
                                     muster_tensor** indices, muster_tensor** probabilities);

/* Takes every input and gives every output, in the model's order. Outputs are contiguous host tensors. */
MUSTER_API muster_error* muster_model_run(const muster_model* model, const muster_tensor* const* inputs,
                                          int input_count, muster_tensor** outputs, int output_count);

/* What one run did. Its texts live as long as it does. */
typedef struct muster_report muster_report;

typedef struct muster_device_share {
    size_t size;
    const char* key;
    int64_t items;  /* rows of the batch */
    double seconds; /* that it was busy with them */
} muster_device_share;

/* Of the calling thread's last successful run of the model; an error before the first. */
MUSTER_API muster_error* muster_model_report(const muster_model* model, muster_report** out);

MUSTER_API muster_error* muster_report_seconds(const muster_report* report, double* out);

/* The devices that delivered rows. */
MUSTER_API muster_error* muster_report_device_count(const muster_report* report, int* out);
MUSTER_API muster_error* muster_report_device(const muster_report* report, int index, muster_device_share* out);

/* Inputs that were coerced, and devices that failed or went unused. */
MUSTER_API muster_error* muster_report_note_count(const muster_report* report, int* out);
MUSTER_API muster_error* muster_report_note(const muster_report* report, int index, const char** out);

/* Takes NULL. */
MUSTER_API void muster_report_free(muster_report* report);

#ifdef __cplusplus
}
#endif
