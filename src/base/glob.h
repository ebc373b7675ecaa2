/* Glob patterns, matched against a path that is relative to the root of a search. */
#pragma once

#include "base/error.h"

struct glob;

int glob_compile(const char *pattern, struct glob **glob, struct sbx_error **error);
bool glob_match(const struct glob *glob, const char *relative_path);
/* False if nothing below the directory can match, so that a walk may skip it. */
bool glob_may_enter(const struct glob *glob, const char *relative_directory);
void glob_free(struct glob *glob);
DEFINE_CLEANUP(struct glob *, glob_free)
#define AUTO_GLOB CLEANUP(glob_free_indirect)
