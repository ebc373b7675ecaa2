/* The operations of copy_backend. self is a struct target. */
#pragma once

#include "backend/copy/survey.h"

int copy_put(void *self, struct sbx_call *call);
int copy_get(void *self, struct sbx_call *call);
int copy_list(void *self, struct sbx_call *call);

/* Moves the survey's error, which is about one path, out of the op and into *error. Returns the
 * reason in it, without the path. */
const char *copy_take_reason(struct op *op, struct sbx_error **error);

/* Stores the ids of the container's user, as its /etc/passwd and /etc/group have them. */
int copy_find_owner(const struct target *target, uint32_t *uid, uint32_t *gid, struct op *op);
