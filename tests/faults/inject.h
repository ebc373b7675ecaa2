/* Failing one call that the library makes to libc. For a single thread.
 *
 * A site is a call together with all of its callers, so that buf_add() counts once for each way in
 * which it is reached. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Forgets the sites that were seen. Of those to come, a seeded one in one_in will fail. */
void inject_reset(unsigned one_in, uint64_t seed);
/* Lets the next site that is new, and chosen, fail. All calls after that one succeed. */
void inject_arm(void);
/* Returns the function that failed and its callers, as offsets for addr2line; NULL if none did. */
const char *inject_disarm(void);
size_t inject_sites_seen(void);
