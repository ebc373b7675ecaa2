/* Sentences that tell a model what its container is and allows, so that it can tell a limit from a
 * bug of its own. */
#pragma once

#include <sandbox-cli.h>

#include "base/buf.h"

/* For a container that is still to be made. */
void describe_spec(struct buf *out, const struct sbx_spec *spec);
/* container is NULL if it could not be inspected, and workdir if it is the container's own. */
void describe_container(struct buf *out, const struct sbx_container *container,
                        const char *workdir);
