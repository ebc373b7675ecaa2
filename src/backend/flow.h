/* Driving an engine call that moves files, for as long as it makes progress. */
#pragma once

#include "engine/engine.h"

/* The callbacks return 0 to go on, and may be NULL. The time that they take does not count. */
struct flow {
    const char *phase;
    int (*output)(void *data, const char *bytes, size_t len);
    int (*feed)(void *data, struct process *process); /* adds to its input, or ends that */
    void *data;
    bool uncancellable;

    /* The callbacks may change these. */
    bool waiting; /* nothing is fed yet, and output is no progress */
    bool done;

    struct buf said; /* the client's stderr; the caller frees it */
};

/* Returns 0 once done is set or the client has ended. */
int flow_run(struct flow *flow, const struct sbx_engine *engine, struct process *process,
             struct op *op);
