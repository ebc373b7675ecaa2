/* Operations whose result can be checked, whatever went wrong on the way.
 *
 * Each trial has a directory of its own in one that is mounted in the container, so the host sees
 * what happened without asking the library. There, source/ is a tree, and target/big a good file
 * that a transfer replaces. */
#pragma once

#include "faults/rig.h"

#define TRIAL_SECRET "hunter2-hunter2"

struct trial {
    struct sbx_engine *engine;
    struct sbx_sandbox *sandbox; /* for the operations on one */
    const char *label;
    const char *image;
    const char *mark;
    const char *spared; /* a file that holds a fault back, until a sandbox has been created */
    const char *name;   /* of a container or a snapshot, for the operations that need one */
    double timeout;     /* of a command */
    int64_t began;      /* an operation that first waits for something else moves this on */

    const char *host_source;
    const char *host_target;
    const char *directory; /* the rest are in the container */
    const char *source;
    const char *target;

    struct sbx_error *error;
    const char *wrong; /* why a success was false */
    bool unknown;      /* a command had that outcome */
};

/* Returns 0 or the library's code. It asserts nothing, and allocates only through the library. */
typedef int (*operation_fn)(struct trial *trial);

struct operation {
    const char *name;
    operation_fn run;
};

/* exec, exec with input, upload, download and delete. */
extern const struct operation sandbox_operations[5];

/* Whether a host file has these bytes; and whether the one named "big" is whole. */
bool trial_holds(const char *directory, const char *name, const char *bytes, size_t len);
bool trial_holds_big(const char *directory);

int trial_exec(struct trial *trial);
/* Makes a spec with the trial's image and label, which the caller frees in any case. */
int trial_spec(struct trial *trial, struct sbx_spec **spec);

/* Returns a trial that has no files. */
struct trial trial_new(struct sbx_engine *engine);
void trial_add_files(struct trial *trial);
/* Starts the container that has the trials' directories, and returns its name. */
const char *start_workplace(void);
/* Returns what is wrong with how an operation ended, or NULL. It frees the trial's error. */
const char *trial_verdict(struct trial *trial, int code);
/* Checks all trials: no file is half written or temporary, and no command ran twice. */
void check_trial_files(void);
