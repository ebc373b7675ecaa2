/* What the tests of transfers share. Host names are relative to test_directory(). */
#pragma once

#include "support/support.h"

/* As test_sandbox(), on a tmpfs: fuse-overlayfs takes no name of over 251 bytes. */
struct sbx_sandbox *test_sandbox_for_long_names(void);

/* Returns a batch that is freed when the test ends. */
struct sbx_batch *test_batch(void);
/* Returns a batch with one item. */
struct sbx_batch *test_batch_of(const char *path, const char *host_name);
const char *test_host_path(const char *name);

/* These return the call's code, and leave its error in test_error. */
int test_upload(struct sbx_sandbox *sandbox, struct sbx_batch *batch);
int test_download(struct sbx_sandbox *sandbox, struct sbx_batch *batch);
int test_write(struct sbx_sandbox *sandbox, const char *path, const char *text, int mode);

/* Returns the bytes of a file in the sandbox. */
const char *test_fetch(struct sbx_sandbox *sandbox, const char *path);
/* Describes a path in the sandbox, without following it. */
const struct sbx_entry *test_describe(struct sbx_sandbox *sandbox, const char *path);

/* Returns the names of the codes of a batch's items, such as "ok is_directory". */
const char *test_item_codes(const struct sbx_batch *batch);
/* Returns "FILES BYTES SKIPPED". */
const char *test_item_totals(const struct sbx_batch *batch, size_t index);

/* Runs a script on the host that must exit 0, and returns its stdout. */
const char *test_host_sh(const char *script);
/* Returns the sorted paths below a directory on the host, with spaces between them. */
const char *test_host_names(const char *name);
/* Checks that two trees on the host have the same names, types, modes, targets and bytes. */
void test_check_same_trees(const char *a, const char *b);
