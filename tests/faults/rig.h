/* Samples, cases that run side by side, and looking for what was left. */
#pragma once

#include "support/settings.h"

/* The full versions take longer than SUITE() allows. */
#define FAULT_SUITE(name) TestSuite(name, .timeout = 3600, .fini = test_clean_up)

/* Returns the first number, or under `make soak` the second. */
unsigned sample_or_soak(unsigned sample, unsigned soak);
/* Returns a seed that differs from leg to leg, and not from run to run. */
uint64_t leg_seed(void);
/* Prints a line of counts to the leg's log. */
void note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Runs count cases of size bytes each, on so many threads. run returns what is wrong, or NULL; it
 * must not assert. */
void run_side_by_side(const char *(*run)(void *item), void *cases, size_t count, size_t size,
                      size_t threads);

/* Returns a word that, from now on, is in the environment of each process that this one starts. */
const char *process_mark(void);
/* Waits until no process has that word in its environment or arguments. With a name, it looks only
 * at those whose program has it. */
void check_no_process_is_left(const char *name);
int count_descriptors(void);
/* Waits until a script on the host prints nothing. */
void check_comes_to_nothing(const char *what, const char *script);
void check_no_container_is_left(void);
