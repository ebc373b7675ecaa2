/* Uploads and writes. */
#include "sandbox/transfer.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/transfer/host_walk.h"
#include "sandbox/transfer/put.h"
#include "sandbox/transfer/record.h"

static int move_in(struct transfer *transfer);

static int check_upload(struct batch_item *item, char **destination)
{
    if (!item->has_input && !item->host_path)
        return error_path(&item->error, SBX_E_INVALID_ARGUMENT, item->path,
                          "there is nothing to upload to it: give bytes or a path on the host");
    *destination = strdup(item->path);
    return *destination ? 0 : error_no_memory(&item->error);
}

static const struct direction inward = {.check = check_upload, .move = move_in};

/* Finds out whether the item is a tree, and adds a file's size to *total. */
static int look_at(struct batch_item *item, uint64_t *total)
{
    struct stat status = {.st_mode = S_IFREG, .st_size = (off_t)item->input.len};

    if (!item->has_input && stat(item->host_path, &status) != 0)
        return host_error(&item->error, errno, item->host_path, NULL);
    item->is_tree = S_ISDIR(status.st_mode);
    if (item->is_tree)
        return 0;
    if (!S_ISREG(status.st_mode))
        return host_error(&item->error, ENXIO, item->host_path, NULL);
    if (path_names_directory(item->given_path))
        return error_path(&item->error, SBX_E_IS_DIRECTORY, item->path,
                          "the path names a directory: end it with the name of the file");
    *total += (uint64_t)status.st_size;
    return 0;
}

/* ---- Records ---- */

static int put_records(const struct transfer *transfer, struct sbx_batch *records)
{
    struct transfer inner = {.sandbox = transfer->sandbox,
                             .batch = records,
                             .op = transfer->op,
                             .backend = transfer->backend,
                             .self = transfer->self};

    return transfer_run(&inner, &inward);
}

static int add_files_of_tree(struct transfer *transfer, const struct batch_item *item,
                             struct strv *paths)
{
    AUTO_HOST_WALK struct host_walk *walk = host_walk_new(item->host_path, &transfer->filter, NULL);
    struct host_found found;

    if (!walk)
        return error_no_memory(transfer->op->error);
    do {
        TRY(host_walk_next(walk, &found, transfer->op));
        if (found.path && S_ISREG(found.mode))
            strv_printf(paths, "%s/%s", item->path[1] ? item->path : "", found.path);
    } while (found.path);
    return 0;
}

static void add_record(struct sbx_batch *records, const char *directory, const char *path)
{
    AUTO_BUF struct buf name = {0};

    record_name(&name, directory, SECRET_RECORDS, SECRET_RECORD_PREFIX, path);
    /* No path makes the batch fail. */
    sbx_batch_add_bytes(records, name.failed ? NULL : name.data, path, strlen(path), 0644);
}

/* A call of its own, so that no secret goes in unless its record is there. */
static int record_secrets(struct transfer *transfer, struct strv *paths)
{
    AUTO_BATCH struct sbx_batch *records = sbx_batch_new();

    for (size_t i = 0; i < transfer->batch->count; i++) {
        const struct batch_item *item = &transfer->batch->items[i];

        if (!item->settled && item->is_tree)
            TRY(add_files_of_tree(transfer, item, paths));
        else if (!item->settled)
            strv_add(paths, item->path);
    }
    if (!records || paths->failed)
        return error_no_memory(transfer->op->error);
    strv_sort(paths);
    for (size_t i = 0; i < paths->count; i++)
        if (i == 0 || strcmp(paths->items[i - 1], paths->items[i]) != 0)
            add_record(records, sandbox_state_directory(transfer->sandbox), paths->items[i]);

    int code = put_records(transfer, records);
    if (code != 0)
        error_prefix(transfer->op->error, "cannot record which files are secret: ");
    return code;
}

/* A call of its own, after the trees have arrived: a file that is in a record but never came would
 * count as deleted, and `changes` would then delete it on the host. */
static int record_trees(struct transfer *transfer)
{
    AUTO_BATCH struct sbx_batch *records = sbx_batch_new();
    struct op *op = transfer->op;

    if (!records)
        return error_no_memory(op->error);
    for (size_t i = 0; i < transfer->batch->count; i++) {
        struct batch_item *item = &transfer->batch->items[i];
        AUTO_BUF struct buf name = {0};

        if (!item->is_tree || item->error)
            continue;
        record_end(&item->record);
        record_name(&name, sandbox_state_directory(transfer->sandbox), UPLOAD_RECORDS,
                    UPLOAD_RECORD_PREFIX, item->path);
        if (item->record.failed || name.failed)
            return error_no_memory(op->error);
        sbx_batch_add_bytes(records, name.data, item->record.data, item->record.len, 0644);
        buf_free(&item->record);
    }
    int code = put_records(transfer, records);
    if (code == 0 || code == SBX_E_NO_MEMORY || code == SBX_E_CANCELLED)
        return code;
    engine_log(transfer->sandbox->target.engine, op, SBX_LOG_WARNING,
               "the upload is whole, but `changes` will have no record of it: %s",
               sbx_error_message(*op->error));
    error_clear(op->error);
    return 0;
}

static int move_in(struct transfer *transfer)
{
    AUTO_STRV struct strv secret_paths = {0};
    bool has_tree = false;
    uint64_t total = 0;

    for (size_t i = 0; i < transfer->batch->count; i++) {
        struct batch_item *item = &transfer->batch->items[i];

        item->settled = item->settled || look_at(item, &total) != 0;
        has_tree |= item->is_tree;
    }
    transfer->total = has_tree ? 0 : total;
    if (!(transfer->batch->flags & SBX_BATCH_SECRET)) {
        TRY(put_items(transfer, NULL));
        return has_tree ? record_trees(transfer) : 0;
    }
    /* These records are for snapshots, which only a real container has. */
    if (!transfer->sandbox->container)
        return put_items(transfer, NULL);
    TRY(record_secrets(transfer, &secret_paths));
    return put_items(transfer, &secret_paths);
}

/* ---- Calls ---- */

int sandbox_upload(struct sbx_sandbox *sandbox, struct sbx_batch *batch, struct op *op)
{
    struct transfer transfer = transfer_of(sandbox, batch, op);

    return transfer_run(&transfer, &inward);
}

int sandbox_write(struct sbx_sandbox *sandbox, const char *clean_path, const void *bytes,
                  size_t len, int mode, struct op *op)
{
    /* It borrows the path and the bytes, and is never given to sbx_batch_free(). */
    struct batch_item item = {.given_path = (char *)clean_path,
                              .has_input = true,
                              .input = {.data = (char *)bytes, .len = len},
                              .mode = mode};
    struct sbx_batch batch = {.items = &item, .count = 1};
    struct transfer transfer = transfer_of(sandbox, &batch, op);

    if (!bytes && len > 0)
        return error_set(op->error, SBX_E_INVALID_ARGUMENT, "the bytes to write are NULL");
    /* `cp` neither follows symlinks nor obeys permissions. */
    transfer.may_copy = false;
    int code = transfer_run(&transfer, &inward);
    batch_item_reset(&item);
    free(item.path);
    return code;
}

int sbx_sandbox_upload(struct sbx_sandbox *sandbox, struct sbx_batch *batch,
                       struct sbx_cancel *cancel, struct sbx_error **error)
{
    struct op op;

    TRY(transfer_enter(sandbox, batch, &op, cancel, error));
    return sandbox_leave(sandbox, &op, sandbox_upload(sandbox, batch, &op));
}

int sbx_sandbox_write(struct sbx_sandbox *sandbox, const char *path, const void *bytes, size_t len,
                      int mode, struct sbx_cancel *cancel, struct sbx_error **error)
{
    struct op op;

    TRY(sandbox_enter(sandbox, &op, cancel, error));
    return sandbox_leave(sandbox, &op, sandbox_write(sandbox, path, bytes, len, mode, &op));
}
