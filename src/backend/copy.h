/* Put, get and list through the engine's `cp`, for a container that can run nothing: it is stopped,
 * or has no tools. self is a struct target. A get may send its files in any order. */
#pragma once

#include "backend/target.h"

extern const struct sbx_backend copy_backend;
