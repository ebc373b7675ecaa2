#pragma once

#include <pipeline.h>

/* Returns a pipeline of the first count words of argv, to which arguments may still be added. */
pipeline *pipeline_from_argv(char **argv, int count);
/* Points descriptors 0, 1 and 2 at /dev/null. */
void drop_standard_streams(void);

int run_program(char **argv, int count, int own_group);
int run_guard(char **argv, int count);
