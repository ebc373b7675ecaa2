#include "support/batches.h"

#include <inttypes.h>

static void free_batch(void *batch)
{
    sbx_batch_free(batch);
}

static void free_listing(void *listing)
{
    sbx_listing_free(listing);
}

struct sbx_batch *test_batch(void)
{
    struct sbx_batch *batch = sbx_batch_new();

    cr_assert_not_null(batch);
    test_defer(free_batch, batch);
    return batch;
}

const char *test_host_path(const char *name)
{
    return !name || *name == '/' ? name : test_format("%s/%s", test_directory(), name);
}

struct sbx_batch *test_batch_of(const char *path, const char *host_name)
{
    struct sbx_batch *batch = test_batch();

    sbx_batch_add_path(batch, path, test_host_path(host_name), SBX_MODE_AUTO);
    return batch;
}

int test_upload(struct sbx_sandbox *sandbox, struct sbx_batch *batch)
{
    return sbx_sandbox_upload(sandbox, batch, NULL, &test_error);
}

int test_download(struct sbx_sandbox *sandbox, struct sbx_batch *batch)
{
    return sbx_sandbox_download(sandbox, batch, NULL, &test_error);
}

int test_write(struct sbx_sandbox *sandbox, const char *path, const char *text, int mode)
{
    return sbx_sandbox_write(sandbox, path, text, strlen(text), mode, NULL, &test_error);
}

const char *test_fetch(struct sbx_sandbox *sandbox, const char *path)
{
    struct sbx_batch *batch = test_batch_of(path, NULL);

    CHECK_OK(test_download(sandbox, batch));
    return sbx_batch_bytes(batch, 0, NULL);
}

const struct sbx_entry *test_describe(struct sbx_sandbox *sandbox, const char *path)
{
    struct sbx_listing *listing = NULL;

    CHECK_OK(sbx_sandbox_stat(sandbox, path, 0, &listing, NULL, &test_error));
    test_defer(free_listing, listing);
    return sbx_listing_get(listing, 0);
}

const char *test_item_codes(const struct sbx_batch *batch)
{
    AUTO_BUF struct buf codes = {0};

    for (size_t i = 0; i < sbx_batch_count(batch); i++) {
        const struct sbx_error *error = sbx_batch_error(batch, i);

        buf_printf(&codes, "%s ", error ? sbx_code_name(sbx_error_code(error)) : "ok");
    }
    buf_trim(&codes);
    return test_format("%s", buf_str(&codes));
}

const char *test_item_totals(const struct sbx_batch *batch, size_t index)
{
    uint64_t files;
    uint64_t bytes;
    uint64_t skipped;

    sbx_batch_totals(batch, index, &files, &bytes, &skipped);
    return test_format("%" PRIu64 " %" PRIu64 " %" PRIu64, files, bytes, skipped);
}

const char *test_host_sh(const char *script)
{
    struct host_run run = test_host("set -e; umask 022; export LC_ALL=C; %s", script);

    cr_assert_eq(run.status, 0, "%s\ngave %d: %.2000s%.2000s", script, run.status, run.out,
                 run.err);
    return run.out;
}

const char *test_host_names(const char *name)
{
    return test_host_sh(test_format(
        "cd %s; printf %%s \"$(find . -mindepth 1 -printf '%%P\\n' | sort | paste -sd ' ')\"",
        name));
}

void test_check_same_trees(const char *a, const char *b)
{
    test_host_sh(test_format("show() (cd \"$1\"; find . -printf '%%p %%y %%m %%l\\n' | sort); "
                             "show %s >first.list; show %s | diff -a first.list -; "
                             "diff -r --no-dereference %s %s",
                             a, b, a, b));
}

struct sbx_sandbox *test_sandbox_for_long_names(void)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    CHECK_OK(
        sbx_sandbox_set_workdir(sandbox, test_format("/dev/shm/%s", test_name()), &test_error));
    return sandbox;
}
