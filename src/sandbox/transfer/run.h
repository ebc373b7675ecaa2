/* One run of a batch: what uploads and downloads share. */
#pragma once

#include "sandbox/sandbox.h"
#include "sandbox/transfer/batch.h"
#include "sandbox/transfer/filter.h"

/* The bits that a copy keeps: never setuid or setgid. */
#define FILE_MODE_BITS 0777
#define DIRECTORY_MODE_BITS 01777

struct transfer {
    struct sbx_sandbox *sandbox;
    struct sbx_batch *batch;
    struct op *op;
    const struct sbx_backend *backend;
    void *self;
    bool may_copy; /* fall back to the engine's `cp` */

    struct tree_filter filter;
    struct buf current; /* the path that progress shows */
    uint64_t done;
    uint64_t total;
};

struct direction {
    /* Checks an item, and stores what names its destination, or NULL if others may share that. A
     * failure is the item's. */
    int (*check)(struct batch_item *item, char **destination);
    /* Moves the items that are not settled. It fails only if the whole call does. */
    int (*move)(struct transfer *transfer);
};

/* As sandbox_enter(). If that fails, every item has the error. */
int transfer_enter(struct sbx_sandbox *sandbox, struct sbx_batch *batch, struct op *op,
                   struct sbx_cancel *cancel, struct sbx_error **error);
/* Returns a transfer on the sandbox's own backend. */
struct transfer transfer_of(struct sbx_sandbox *sandbox, struct sbx_batch *batch, struct op *op);
/* Leaves a result in every item, and returns the first failure. */
int transfer_run(struct transfer *transfer, const struct direction *direction);

/* Report progress, and return op_check(). */
int transfer_begin_file(struct transfer *transfer, const char *path);
int transfer_advance(struct transfer *transfer, size_t len);

/* Counts and logs a socket, FIFO or device in a tree. */
void transfer_skip(struct transfer *transfer, struct batch_item *item, const char *root,
                   const char *relative);

/* Compares paths so that all that is below a directory comes right after it. */
int compare_in_tree_order(const char *a, const char *b);
