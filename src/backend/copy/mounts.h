/* What is mounted in a container, as far as it matters to `cp`. */
#pragma once

#include "engine/container.h"

struct mount {
    char *path;
    bool hidden; /* it exists only for the container's processes, and `cp` sees what is under it */
    bool read_only;
};

/* The first is "/". */
struct mounts {
    struct mount *items;
    size_t count;
    size_t capacity;
};

int mounts_load(struct mounts *mounts, const struct sbx_container *container, struct op *op);

/* Returns the deepest mount that a path is at or below. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);

void mounts_free(struct mounts *mounts);

#define HIDDEN_REASON                                                                              \
    "it is in a tmpfs, or another file system that the engine's `cp` cannot reach. That needs a "  \
    "running sandbox with a shell, or the channel backend"
