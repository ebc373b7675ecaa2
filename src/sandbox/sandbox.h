/* A sandbox: a backend, and the settings and secrets of one handle. */
#pragma once

#include "backend/target.h"
#include "provision/provision.h"

struct sbx_sandbox {
    struct sbx_backend backend;
    void *self;
    char *workdir;

    /* For a real container. Otherwise target.engine is NULL. */
    struct target target;
    struct sbx_container *container;
    struct lease lease;
    struct channel_pool *channels; /* NULL on the direct backend */

    pthread_mutex_t edit_lock; /* held from an edit's read to its write */
    struct sbx_cancel *closing;

    pthread_mutex_t lock; /* all that follows */
    pthread_cond_t changed;
    unsigned calls;
    enum { SANDBOX_OPEN, SANDBOX_CLOSING, SANDBOX_CLOSED } state;
    struct secrets *secrets;
    struct strv env;
    double timeout;
    size_t max_output;
};

int sandbox_new(const char *workdir, struct sbx_sandbox **sandbox, struct sbx_error **error);

/* Every public call is: TRY(sandbox_enter(...)); return sandbox_leave(..., work(..., &op)); */
int sandbox_enter(struct sbx_sandbox *sandbox, struct op *op, struct sbx_cancel *cancel,
                  struct sbx_error **error);
int sandbox_leave(struct sbx_sandbox *sandbox, struct op *op, int code);

/* Stores the clean, absolute form of a caller's path. */
int sandbox_resolve(const struct sbx_sandbox *sandbox, const char *path, char **clean,
                    struct op *op);

int sandbox_change_workdir(struct sbx_sandbox *sandbox, const char *path, struct op *op);

/* Returns the directory for the library's own records in the container. It may not exist yet. */
const char *sandbox_state_directory(const struct sbx_sandbox *sandbox);

/* sbx_sandbox_exec(), inside a call that has entered already. */
int sandbox_exec(struct sbx_sandbox *sandbox, const struct sbx_command *command,
                 struct sbx_result **result, struct op *op);
