/* An upload's one call to the backend. */
#pragma once

#include "sandbox/transfer/run.h"

/* Sends the items that are not settled. allowed, unless NULL, has in byte order the only paths at
 * which a tree may put a file. */
int put_items(struct transfer *transfer, const struct strv *allowed);

/* A whole upload, with its checks and its records. */
int upload_run(struct transfer *transfer);
