/* Token ids in, token ids out. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/sessions.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A decoder that Optimum or ONNX Runtime GenAI exported. Threads may share it. */
typedef struct muster_generator muster_generator;

/* Takes the export's folder, or the decoder's file in it. Of the options, which may be NULL, the devices, threads,
 * precision and cache apply. */
MUSTER_API muster_error* muster_generator_load(const char* path, const muster_model_options* options,
                                               muster_generator** out);

/* Takes NULL. */
MUSTER_API void muster_generator_free(muster_generator* generator);

typedef struct muster_tokens {
    const int64_t* ids;
    int count;
} muster_tokens;

/* What is NULL comes from the folder's generation config. A temperature, top_k or top_p turns sampling on. */
typedef struct muster_generate_options {
    size_t size;
    const int64_t* max_new_tokens;
    const double* temperature; /* 0 takes the likeliest token */
    const int64_t* top_k;      /* 0 keeps all */
    const double* top_p;
    const double* repetition_penalty;
    const uint64_t* seed;
    const muster_tokens* stop_tokens; /* that end it, and are not given out */
    const muster_value* inputs;       /* an encoder's */
    int input_count;
    const muster_stop_options* stop; /* for the whole generation */
} muster_generate_options;

/* A stream of tokens, each of which is computed when it is asked for. It keeps its generator alive, and is for one
 * thread at a time. */
typedef struct muster_generation muster_generation;

/* `options` may be NULL. */
MUSTER_API muster_error* muster_generate(const muster_generator* generator, const int64_t* prompt, int count,
                                         const muster_generate_options* options, muster_generation** out);

/* Gives -1 after the last. */
MUSTER_API muster_error* muster_generation_next(muster_generation* generation, int64_t* out);

typedef int32_t muster_finish_reason;
enum { MUSTER_UNFINISHED, MUSTER_FINISHED_AT_STOP, MUSTER_FINISHED_AT_LENGTH };

typedef struct muster_generation_report {
    size_t size;
    muster_finish_reason finish_reason;
    int64_t prompt_tokens;
    int64_t reused_tokens; /* of those, as many as an earlier generation had computed */
    int64_t new_tokens;
    double prompt_seconds; /* until the first token was chosen */
    double new_seconds;    /* for the others */
    int64_t plans;
    const char*
        notes; /* why it is slow, and settings that were not applied, a line each; valid until the next report */
} muster_generation_report;

MUSTER_API muster_error* muster_generation_get_report(muster_generation* generation, muster_generation_report* out);

/* Takes NULL. */
MUSTER_API void muster_generation_free(muster_generation* generation);

/* Decodes the prompts together. `out` gets a tensor of int64 for each, with its new tokens. */
MUSTER_API muster_error* muster_generate_batch(const muster_generator* generator, const muster_tokens* prompts,
                                               int count, const muster_generate_options* options, muster_tensor** out);

#ifdef __cplusplus
}
#endif
