/* The backend that makes one engine call for each operation. self is a struct target. */
#pragma once

#include "backend/target.h"

extern const struct sbx_backend direct_backend;

int direct_exec(void *self, struct sbx_call *call);
int direct_put(void *self, struct sbx_call *call);
int direct_get(void *self, struct sbx_call *call);
int direct_list(void *self, struct sbx_call *call);
int direct_remove(void *self, struct sbx_call *call);
