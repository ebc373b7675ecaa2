#pragma once

#include "support/support.h"

/* Returns a sandbox on a container that exists. It is freed when the test ends. */
struct sbx_sandbox *test_attach(struct sbx_engine *engine, const char *name);
