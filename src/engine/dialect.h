/* Where docker and podman differ. A difference is a field here, never a test for an engine's name.
 */
#pragma once

#include <stdbool.h>

struct dialect {
    const char *name;
    const char *const *global_flags; /* before the verb */
    const char *const *remove_flags;
    const char *start_hint; /* what to try when the engine does not answer */
};

extern const struct dialect dialect_docker;
extern const struct dialect dialect_podman;
