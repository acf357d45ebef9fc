/* Runs by name, with sequences, bound outputs, timeouts and state. <muster/muster.h> has the rules that all functions
 * keep. */
#pragma once

#include "muster/c/cancel.h"
#include "muster/c/models.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An input or output: one tensor, the items of a sequence, or with neither an empty optional. */
typedef struct muster_value {
    const char* name;
    const muster_tensor* const* tensors;
    int count;
    int is_sequence;
} muster_value;

/* Zero in any field but the size asks for its default. */
typedef struct muster_run_options {
    size_t size;
    const muster_value* out; /* tensors that take some or all of the outputs; none may overlap an input */
    int out_count;
    int keep_on_device; /* the other outputs stay on the device that ran */
    const muster_stop_options* stop;
} muster_run_options;

/* The outputs of a run, in the model's order. Their names and handles live as long as it does. */
typedef struct muster_results muster_results;

MUSTER_API muster_error* muster_results_count(const muster_results* results, int* out);
MUSTER_API muster_error* muster_results_value(const muster_results* results, int index, muster_value* out);

/* Takes NULL. */
MUSTER_API void muster_results_free(muster_results* results);

/* `options` may be NULL. Optional and overridable inputs may be left out. */
MUSTER_API muster_error* muster_model_run_values(const muster_model* model, const muster_value* inputs, int input_count,
                                                 const muster_run_options* options, muster_results** out);

/* A model on one device, with state that stays there from run to run. It keeps its model alive, and is for one thread
 * at a time. */
typedef struct muster_session muster_session;

typedef struct muster_state_pair {
    const char* output;
    const char* input; /* that it feeds in the next run */
} muster_state_pair;

/* With a NULL device Muster chooses. With NULL `state` present* feeds past*; an array of no pairs keeps nothing. */
MUSTER_API muster_error* muster_session_create(const muster_model* model, const char* device,
                                               const muster_state_pair* state, int state_count, muster_session** out);

/* As the model's. State is left out of the results. A state input that is given replaces the state; one that never was
 * starts empty, or as zeros. An empty output keeps the old state, and so does a run that fails or is stopped. */
MUSTER_API muster_error* muster_session_run(muster_session* session, const muster_value* inputs, int input_count,
                                            const muster_run_options* options, muster_results** out);

/* Forgets the state. */
MUSTER_API muster_error* muster_session_reset(muster_session* session);

/* Takes NULL. */
MUSTER_API void muster_session_free(muster_session* session);

#ifdef __cplusplus
}
#endif
