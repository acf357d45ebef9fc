/* Profiling windows and the dependency recorder. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_profile muster_profile;

/* Zero in any field but the size asks for its default. */
typedef struct muster_profile_options {
    size_t size;
    size_t max_events; /* later ones are counted as dropped */
} muster_profile_options;

/* Texts that live as long as whatever gave them. */
typedef struct muster_notes {
    const char* const* texts;
    int count;
} muster_notes;

typedef struct muster_profile_summary {
    size_t size;
    size_t events;
    size_t dropped;
    muster_notes notes; /* such as how a device was timed */
} muster_profile_summary;

/* Records what every thread and device does from now on. `options` may be NULL. */
MUSTER_API muster_error* muster_profile_start(const char* path, const muster_profile_options* options,
                                              muster_profile** out);

/* Waits for the work that was queued meanwhile, and writes Chrome trace JSON. `summary` may be NULL. */
MUSTER_API muster_error* muster_profile_stop(muster_profile* profile, muster_profile_summary* summary);

/* Stops it first, if need be. Takes NULL. */
MUSTER_API void muster_profile_free(muster_profile* profile);

typedef int32_t muster_node_kind;
enum {
    MUSTER_NODE_KERNEL,
    MUSTER_NODE_COPY,
    MUSTER_NODE_FILL,
    MUSTER_NODE_HOST_FUNCTION,
    MUSTER_NODE_EVENT_RECORD,
    MUSTER_NODE_OTHER
};

typedef struct muster_graph_node {
    size_t size;
    uint64_t id; /* with its graph's id in the upper 32 bits */
    muster_node_kind kind;
    const uint64_t* predecessors; /* the ids of the nodes that it depends on */
    int predecessor_count;
    const uint64_t* reuses_memory_of; /* and of those that it follows only because it overwrites their memory */
    int reuse_count;
    const char* name;  /* may be empty */
    uint64_t event;    /* the handle that an event-record node records */
    uint64_t function; /* the address of a host node's function */
} muster_graph_node;

/* Muster fills these, and they last for the call that they are passed to. */
typedef struct muster_graph_record {
    size_t size;
    uint32_t id;
    int is_foreign; /* another library's */
    const muster_graph_node* const* nodes;
    int node_count;
} muster_graph_record;

typedef void (*muster_graph_visitor)(void* context, const muster_graph_record* graph);

/* Calls `visit` for each graph that is alive now, in the order of their ids. */
MUSTER_API muster_error* muster_recorded_graphs(muster_graph_visitor visit, void* context);

/* Muster's own graphs are always recorded. This adds the CUDA graphs that other libraries instantiate from now on.
 * `refusals`, which may be NULL, gets the reasons of drivers that cannot; they last until the thread arms again. */
MUSTER_API muster_error* muster_arm_recorder(muster_notes* refusals);
MUSTER_API muster_error* muster_disarm_recorder(void);
MUSTER_API muster_error* muster_is_recorder_armed(int* out);

typedef struct muster_graph_hooks muster_graph_hooks;

/* Either function may be NULL. They run on the thread that plans or drops a graph. */
MUSTER_API muster_error* muster_graph_hooks_add(muster_graph_visitor instantiated,
                                                void (*destroyed)(void* context, uint32_t id), void* context,
                                                muster_graph_hooks** out);

/* Removes them, without waiting for a call that another thread has begun. Takes NULL. */
MUSTER_API void muster_graph_hooks_free(muster_graph_hooks* hooks);

/* A trace file that has been read and analysed. Its texts live as long as it does. */
typedef struct muster_trace muster_trace;

typedef int32_t muster_trace_table;
enum { MUSTER_TRACE_OPS, MUSTER_TRACE_NODES, MUSTER_TRACE_CRITICAL_PATH, MUSTER_TRACE_DEVICES };

typedef struct muster_trace_row {
    size_t size;
    const char* name;
    uint64_t count;      /* of spans; zero for a device */
    double microseconds; /* that they took, or that the device was busy */
    double idle_microseconds;
} muster_trace_row;

MUSTER_API muster_error* muster_trace_read(const char* path, muster_trace** out);

/* Ops and nodes come largest first, and the critical path in its order. */
MUSTER_API muster_error* muster_trace_row_count(const muster_trace* trace, muster_trace_table table, int* out);
MUSTER_API muster_error* muster_trace_row_at(const muster_trace* trace, muster_trace_table table, int index,
                                             muster_trace_row* out);
MUSTER_API muster_error* muster_trace_svg(const muster_trace* trace, const char** out);

/* Takes NULL. */
MUSTER_API void muster_trace_free(muster_trace* trace);

#ifdef __cplusplus
}
#endif
