/* The record of an upload, as a sandbox has it. */
#pragma once

#include "sandbox/sandbox.h"
#include "sandbox/transfer/record.h"

/* Reads and checks the record at path. Leaves record->root NULL if the file is missing or void. */
int record_fetch(struct record *record, struct sbx_sandbox *sandbox, const char *path,
                 struct op *op);

/* Stores whether files of the tree are gone with no command's doing: a restart emptied their tmpfs,
 * or, for an inherited record, a mount of this sandbox covers them. */
int record_was_lost(const struct record *record, struct sbx_sandbox *sandbox, bool *lost,
                    struct op *op);
