/* The part of a tree that a tool looks at: a root, and perhaps a glob below it. */
#pragma once

#include "base/glob.h"
#include "sandbox/files.h"
#include "sandbox/listing.h"

struct scope {
    struct sbx_sandbox *sandbox;
    struct op *op;
    char *root;
    const char *pattern; /* of glob, relative to the root; may be NULL */
    struct glob *glob;
    struct sbx_listing *listing; /* takes what is found, and what is skipped */

    /* Set by scope_list(). */
    unsigned flags;
    bool has_root;
    enum sbx_type root_type;
};

/* A NULL root is the working directory. scope starts as zero. */
int scope_open(struct scope *scope, struct sbx_sandbox *sandbox, const char *root, struct op *op);
/* Narrows it to the files that match pattern, which must outlive it. */
int scope_set_glob(struct scope *scope, const char *pattern);

/* Lists with SBX_CALL_* flags. With neither SBX_CALL_CHILDREN nor SBX_CALL_RECURSIVE it keeps the
 * root; with the first, a directory's entries; with the second, only regular files. A root that is
 * no directory is always kept. */
int scope_list(struct scope *scope, unsigned flags);
/* Takes the failure of a path: an error for the root, and otherwise a skipped path if it could
 * have held a result. data is the scope. */
int scope_fail_path(void *data, const char *path, int code, const char *reason);
/* Hands over the listing, scrubbed and sorted. */
int scope_finish(struct scope *scope, struct sbx_listing **listing);

void scope_free(struct scope *scope);
#define AUTO_SCOPE CLEANUP(scope_free)
