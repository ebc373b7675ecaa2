/* The forms of write, upload and download for callers that are inside a call already. */
#pragma once

#include "base/op.h"

int sandbox_write(struct sbx_sandbox *sandbox, const char *clean_path, const void *bytes,
                  size_t len, int mode, struct op *op);
int sandbox_upload(struct sbx_sandbox *sandbox, struct sbx_batch *batch, struct op *op);
int sandbox_download(struct sbx_sandbox *sandbox, struct sbx_batch *batch, struct op *op);
