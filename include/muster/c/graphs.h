/* Capture and replay, events and host functions. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/cancel.h"
#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_graph muster_graph;

/* Sets every output to a new handle. Muster frees those, also on failure, and any error that is returned. An output
 * may also be one of the inputs, or be given twice. */
typedef muster_error* (*muster_captured_function)(void* context, const muster_tensor* const* inputs,
                                                  muster_tensor** outputs);

/* Calls the function once, on copies of the examples, and keeps the ops that it calls on this thread. Other tensors
 * that it uses are read, or written, anew by every replay. Reading a tensor on the host meanwhile is an error. */
MUSTER_API muster_error* muster_capture(muster_captured_function function, void* context,
                                        const muster_tensor* const* examples, int input_count, int output_count,
                                        muster_graph** out);

/* Takes tensors like the examples, and gives new ones. Any number of threads may replay a graph at once. */
MUSTER_API muster_error* muster_graph_replay(const muster_graph* graph, const muster_tensor* const* inputs,
                                             int input_count, muster_tensor** outputs, int output_count);

/* The same, unless it is stopped first. `stop` may be NULL. */
MUSTER_API muster_error* muster_graph_replay_until(const muster_graph* graph, const muster_tensor* const* inputs,
                                                   int input_count, muster_tensor** outputs, int output_count,
                                                   const muster_stop_options* stop);

/* In traces and in the recorder. */
MUSTER_API muster_error* muster_graph_id(const muster_graph* graph, uint32_t* out);

/* Takes NULL. */
MUSTER_API void muster_graph_free(muster_graph* graph);

/* During capture the next two kinds become nodes of the graph. A NULL device is the capture's, or else the current. */

/* Calls the function on this thread once the device's queued work has ended. `name` is for traces, and may be NULL.
 * `context` must outlive any graph that captures the call. */
MUSTER_API muster_error* muster_call_on_host(void (*function)(void* context), void* context, const char* name,
                                             const char* device);

typedef struct muster_event muster_event;

MUSTER_API muster_error* muster_event_create(muster_event** out);

/* Moves the event to the end of the work queued on the device so far. */
MUSTER_API muster_error* muster_event_record(const muster_event* event, const char* device);

MUSTER_API muster_error* muster_event_is_reached(const muster_event* event, int* out);
MUSTER_API muster_error* muster_event_wait(const muster_event* event);

/* Waits for both, and gives the device's time between them. */
MUSTER_API muster_error* muster_event_seconds_since(const muster_event* event, const muster_event* earlier,
                                                    double* out);

/* What traces and the recorder know it by. */
MUSTER_API muster_error* muster_event_handle(const muster_event* event, uint64_t* out);

/* Takes NULL. A graph that records the event keeps what it needs. */
MUSTER_API void muster_event_free(muster_event* event);

#ifdef __cplusplus
}
#endif
