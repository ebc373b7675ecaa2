/* Running one of the scripts for files in a container.
 *
 * The script gets two lines on stdin: the token with the length of the request, and the request,
 * which is escaped fields with spaces between them. It answers on stdout with records: a mark, the
 * head, and the bytes up to the next mark, the body. These heads are the same for every script:
 *
 *   start, end     what lies outside them does not count
 *   missing TOOL   in place of start
 *   progress       only shows that the script is at work
 *   data           its body may have any size, and is passed on as it comes
 *   fail           its body is a path, a NUL, and a tool's complaint */
#pragma once

#include "backend/target.h"

/* The callbacks return 0 to go on, and may be NULL. */
struct script {
    const char *phase;
    const char *text;
    const char *helper; /* a second script, which the first gets as $1; or NULL */

    /* Called once the mark after the record has come. */
    int (*record)(void *data, const char *head, const struct buf *body);
    int (*failure)(void *data, const char *path, int code, const char *reason);
    int (*bytes)(void *data, const char *bytes, size_t len);
    /* Adds to the script's stdin after its start, or ends it. Without this, stdin stays open. */
    int (*feed)(void *data, struct process *process);
};

/* Adds a field to a request. */
void script_add_field(struct buf *request, const char *text);

/* Returns 0 if the script came to its end. */
int script_run(const struct script *script, const struct target *target, const struct buf *request,
               void *data, struct op *op);

/* Whether head is name and then numbers, one for each letter of bases: 'o', 'd' or 'x'. */
bool script_head_is(const char *head, const char *name, const char *bases, int64_t *numbers);

/* Fails because the records do not add up, which a script that is heard in full never causes. */
int script_garbled(const struct target *target, const char *phase, struct op *op);
