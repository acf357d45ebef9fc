/* The device pool. <muster/muster.h> has the rules that all functions keep.
 *
 * A target is a key, a family or alias name with one match, or an index such as "0". A scope is any of these joined by
 * commas; NULL is everything. A call that would deadlock fails with MUSTER_ERROR_INVALID_STATE. */
#pragma once

#include "muster/c/errors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_pool muster_pool;
typedef struct muster_future muster_future;

/* Every callback returns NULL, or an error that Muster then owns: one from a Muster call, or from this function. */
MUSTER_API muster_error* muster_error_create(int code, const char* message);

typedef muster_error* (*muster_callback)(void* user);

/* A device that another library drives. Any callback may be NULL. */
typedef struct muster_external_device {
    size_t size;
    const char* key;          /* "family" or "family:index" */
    muster_callback activate; /* on each worker, before its first task */
    muster_callback synchronize;
    muster_callback trim;
    muster_error* (*memory_used)(void* user, int64_t* bytes); /* leaves -1 if unknown */
    muster_callback close;                                    /* once, when the pool's last thread ends */
    void* user;
} muster_external_device;

typedef struct muster_worker_count {
    const char* key; /* "cuda:0", "cuda:per", or an alias such as "loader:cpu" */
    int count;
} muster_worker_count;

typedef int32_t muster_warmup_scope;
enum { MUSTER_WARMUP_DEVICE, MUSTER_WARMUP_THREAD, MUSTER_WARMUP_THREAD_AND_DEVICE };

typedef struct muster_warmup {
    size_t size;
    const char* name; /* a family, an alias name, or "default" */
    muster_error* (*fn)(void* user, const char* device, muster_warmup_scope phase);
    void* user;
    muster_warmup_scope scope;
} muster_warmup;

/* Zero in any field but the size asks for its default. */
typedef struct muster_pool_options {
    size_t size;
    const char* devices; /* keys joined by commas; with neither these nor external ones, every device */
    const muster_external_device* external_devices;
    int external_device_count;
    const muster_worker_count* workers;
    int worker_entry_count;
    const muster_warmup* warmups;
    int warmup_count;
    int64_t trim_every;           /* negative for never */
    double trim_debounce_seconds; /* negative for none */
    double trim_min_interval_seconds;
    int pin_cpu_workers;
    int pin_accelerator_workers;
} muster_pool_options;

/* `options` may be NULL. */
MUSTER_API muster_error* muster_pool_create(const muster_pool_options* options, muster_pool** out);

/* Refuses new tasks. Accepted ones still run, unless they are cancelled. Inside a task it never waits. */
MUSTER_API muster_error* muster_pool_shutdown(muster_pool* pool, int wait, int cancel_queued);

/* Shuts down and waits. Takes NULL. */
MUSTER_API void muster_pool_free(muster_pool* pool);

typedef struct muster_task_options {
    size_t size;
    int serial;                  /* one at a time and in order, among the serial tasks of its key */
    muster_callback event;       /* blocks until a device event is reached; called first, outside the lock */
    void (*release)(void* user); /* called once if the task was accepted, whether it ran or not */
} muster_task_options;

/* `options` may be NULL. So may `out`, and a failure of the task is then logged. */
MUSTER_API muster_error* muster_pool_submit(muster_pool* pool, const char* target, muster_callback fn, void* user,
                                            const muster_task_options* options, muster_future** out);

/* Submits and waits; the error may be the task's. */
MUSTER_API muster_error* muster_pool_call(muster_pool* pool, const char* target, muster_callback fn, void* user);

/* Waits, and returns a copy of the task's error, or NULL if it succeeded. */
MUSTER_API muster_error* muster_future_result(muster_future* future);
MUSTER_API muster_error* muster_future_wait_for(muster_future* future, double seconds, int* done);

/* A task that has started cannot be cancelled. */
MUSTER_API muster_error* muster_future_cancel(muster_future* future, int* cancelled);

/* Neither waits nor cancels. Takes NULL. A future may outlive its pool. */
MUSTER_API void muster_future_free(muster_future* future);

/* Calls `fn` for half-open ranges that cover the items, more of them on faster devices. A range that fails for lack of
 * memory or by a device's fault runs again. */
typedef muster_error* (*muster_range_callback)(void* user, const char* device, int64_t begin, int64_t end);
MUSTER_API muster_error* muster_pool_map(muster_pool* pool, const char* scope, int64_t items, muster_range_callback fn,
                                         void* user, uint64_t fixed_bytes, uint64_t item_bytes);

/* Returns when the scope has nothing queued or running. */
MUSTER_API muster_error* muster_pool_wait(muster_pool* pool, const char* scope);

/* Only the thread that took a lock can release it. To drain and then lock, wait first. */
MUSTER_API muster_error* muster_pool_lock(muster_pool* pool, const char* scope);
MUSTER_API muster_error* muster_pool_unlock(muster_pool* pool, const char* scope);
MUSTER_API muster_error* muster_pool_read_lock(muster_pool* pool, const char* scope);
MUSTER_API muster_error* muster_pool_read_unlock(muster_pool* pool, const char* scope);

/* Pauses nest, and any thread may end one. */
MUSTER_API muster_error* muster_pool_pause_trimming(muster_pool* pool);
MUSTER_API muster_error* muster_pool_resume_trimming(muster_pool* pool);

/* Both reach every device before they return the first error. */
MUSTER_API muster_error* muster_pool_trim(muster_pool* pool);
MUSTER_API muster_error* muster_pool_synchronize(muster_pool* pool);

typedef struct muster_pool_stats {
    size_t size;
    int key_count;
    uint64_t in_flight; /* queued or running */
    uint64_t completed; /* failed tasks included */
    int64_t threshold;
    uint64_t passes;
} muster_pool_stats;

typedef struct muster_pool_key_stats {
    size_t size;
    const char* key;  /* both live as long as the pool */
    const char* type; /* the family of its physical device */
    int index;        /* -1 if it has none */
    int workers;
    uint64_t in_flight;
    uint64_t completed;
    uint64_t cancelled;
    int64_t until_trim; /* -1 where completions trigger no sweep */
    int trim_pending;
} muster_pool_key_stats;

MUSTER_API muster_error* muster_pool_get_stats(muster_pool* pool, muster_pool_stats* out);
MUSTER_API muster_error* muster_pool_get_key_stats(muster_pool* pool, int index, muster_pool_key_stats* out);

/* Writes as much of the table as fits, terminated. `length`, which may be NULL, gets that of the whole. */
MUSTER_API muster_error* muster_pool_table(muster_pool* pool, char* text, size_t capacity, size_t* length);

#ifdef __cplusplus
}
#endif
