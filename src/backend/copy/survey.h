/* What one operation has learned of a container's files from the archives that `cp` sends.
 *
 * Symlinks are followed here and not by the engine, which would follow one into a tmpfs that it
 * cannot see, or read its target as a glob. A real path is one that passes through none. */
#pragma once

#include "backend/copy/cp.h"
#include "backend/copy/mounts.h"

struct node {
    struct sbx_entry entry; /* its path is real */
    uint32_t uid;
    uint32_t gid;
    const struct node *archive; /* whose `cp` holds this node */
    struct node *original;      /* of a hard link: the member of that archive with the bytes */
    bool linked;                /* it has another name */
    bool listed;                /* a directory whose children all have nodes */
    bool written;               /* by the put in progress */
    struct node *next;          /* the node that was added after it */
};

struct survey {
    const struct target *target;
    struct op *op;
    struct mounts mounts;
    void *by_path;
    struct node *first; /* "/" */
    struct node *last;
};

#define AUTO_SURVEY CLEANUP(survey_free)

/* Starts with a zeroed survey. */
int survey_begin(struct survey *survey, const struct target *target, struct op *op);
void survey_free(struct survey *survey);

/* Returns the node at a real path if it is known, without asking the engine. */
struct node *survey_find(const struct survey *survey, const char *path);

/* Stores a node for header, in place of what was known of its path. */
int survey_add(struct survey *survey, const struct tar_header *header, struct node **node);

/* Learns all that is below a directory, as far as it is on the same mount. */
int survey_directory(struct survey *survey, const char *path);

/* As survey_directory(), and then for each mount below the directory that `cp` can see and that
 * is at, above or below the real path within. */
int survey_tree(struct survey *survey, const char *path, const char *within);

/* Follows a path, and stores its node; with SBX_E_FILE_NOT_FOUND, that of the last directory on
 * the way. If real is not NULL, it is an empty buffer that gets the real path, in both cases. */
int survey_resolve(struct survey *survey, const char *path, bool follow, struct node **node,
                   struct buf *real);

/* Whether a code from survey_resolve() is about that path alone. */
bool code_is_about_path(int code);
