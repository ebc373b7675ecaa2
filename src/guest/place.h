/* Putting one thing in its place, as the put of sandbox-cli/backend.h has it. Functions return 0 or
 * an errno. */
#pragma once

#include <sys/stat.h>

#include "base/strv.h"

/* A file that is being written beside the one that it will replace. */
struct draft {
    int fd;               /* -1: none */
    struct buf path;      /* the destination, past any symlinks */
    struct buf temporary; /* empty if the draft is in memory, because the directory is read-only */
    int mode;
    bool replaces;
    struct stat old;
};

/* mode may be SBX_MODE_AUTO. */
int draft_begin(struct draft *draft, const char *path, int mode);
/* Deletes the Python bytecode of a source that it replaces, but for the paths in spared. */
int draft_commit(struct draft *draft, const struct strv *spared);
/* Follows either of them, whatever they returned. */
void draft_discard(struct draft *draft);

int place_symlink(const char *path, const char *target);
/* *made tells whether it is new. */
int place_directory(const char *path, mode_t mode, bool *made);
