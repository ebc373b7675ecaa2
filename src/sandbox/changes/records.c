/* The records that `changes` goes by. Each is in the state directory, or else is inherited. */
#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/changes/changes.h"
#include "sandbox/transfer.h"
#include "sandbox/transfer/host_walk.h"

#define PLACES 2
#define MOST_ROOTS_NAMED 8

static const char *place(const struct comparison *comparison, size_t index)
{
    return index == 0 ? sandbox_state_directory(comparison->sandbox) : INHERITED_DIRECTORY;
}

/* Leaves record->root NULL if there is no such file. */
static int read_file(struct comparison *comparison, const char *path, struct record *record)
{
    AUTO_BATCH struct sbx_batch *batch = sbx_batch_new();
    struct op *op = comparison->op;

    if (!batch)
        return error_no_memory(op->error);
    sbx_batch_add_path(batch, path, NULL, SBX_MODE_AUTO);
    int code = sandbox_download(comparison->sandbox, batch, op);
    if (code == SBX_E_FILE_NOT_FOUND || code == SBX_E_NOT_DIRECTORY) {
        error_clear(op->error);
        return 0;
    }
    TRY(code);
    record->text = batch->items[0].output;
    batch->items[0].output = (struct buf){0};
    return record_parse(record, path, op->error);
}

static int read_record(struct comparison *comparison, const char *prefix, const char *key,
                       struct record *record)
{
    for (size_t i = 0; i < PLACES && !record->root; i++) {
        AUTO_BUF struct buf name = {0};

        record_name(&name, place(comparison, i), UPLOAD_RECORDS, prefix, key);
        if (name.failed)
            return error_no_memory(comparison->op->error);
        TRY(read_file(comparison, name.data, record));
    }
    return 0;
}

/* Adds the paths of the records of one kind, from both places. */
static int list_records(struct comparison *comparison, const char *kind, struct strv *paths)
{
    for (size_t i = 0; i < PLACES; i++) {
        AUTO_INVENTORY struct inventory found = {0};
        AUTO_BUF struct buf directory = {0};

        buf_printf(&directory, "%s/%s", place(comparison, i), kind);
        if (directory.failed)
            return error_no_memory(comparison->op->error);
        TRY(inventory_list_if_there(&found, comparison->sandbox, directory.data, SBX_CALL_CHILDREN,
                                    comparison->op));
        for (size_t j = 1; j < found.count; j++)
            strv_add(paths, found.files[j].path);
    }
    strv_sort(paths);
    return paths->failed ? error_no_memory(comparison->op->error) : 0;
}

static int fail_unrecorded(struct comparison *comparison)
{
    AUTO_STRV struct strv paths = {0};
    AUTO_STRV struct strv roots = {0};
    AUTO_BUF struct buf others = {0};
    struct op *op = comparison->op;

    TRY(list_records(comparison, UPLOAD_RECORDS, &paths));
    for (size_t i = 0; i < paths.count && roots.count < MOST_ROOTS_NAMED; i++) {
        CLEANUP(record_free) struct record record = {0};

        if (strncmp(path_base(paths.items[i]), UPLOAD_RECORD_PREFIX,
                    strlen(UPLOAD_RECORD_PREFIX)) != 0)
            continue;
        int code = read_file(comparison, paths.items[i], &record);
        if (code != 0 && code != SBX_E_IO)
            return code;
        error_clear(op->error);
        if (code == 0 && record.root && !strv_has(&roots, record.root))
            strv_add(&roots, record.root);
    }
    strv_sort(&roots);
    strv_join(&roots, ", ", &others);
    error_format(op->error, SBX_E_NOT_FOUND,
                 "there is no record of a tree uploaded to \"%s\"%s%s. An upload leaves one if all "
                 "of the tree arrives, it is no secret, and the sandbox's user can write to %s.",
                 comparison->root, others.len ? ", but there is for " : "", buf_str(&others),
                 place(comparison, 0));
    error_add_detail(op->error, "path", comparison->root);
    return SBX_E_NOT_FOUND;
}

int changes_read_upload(struct comparison *comparison)
{
    TRY(read_record(comparison, UPLOAD_RECORD_PREFIX, comparison->root, &comparison->upload));
    return comparison->upload.root ? 0 : fail_unrecorded(comparison);
}

/* The key stands for one upload and one folder. */
static int make_applied_key(struct comparison *comparison)
{
    const struct buf *text = &comparison->upload.text;
    char hash[SHA256_DIGEST_STRING_LENGTH];
    AUTO_FREE char *folder = realpath(comparison->host_path, NULL);

    if (!folder)
        return host_error(comparison->op->error, errno, comparison->host_path, NULL);
    buf_truncate(&comparison->applied_key, 0);
    buf_printf(&comparison->applied_key, "%s%s",
               SHA256Data((const uint8_t *)text->data, text->len, hash), folder);
    return comparison->applied_key.failed ? error_no_memory(comparison->op->error) : 0;
}

int changes_read_applied(struct comparison *comparison)
{
    AUTO_STRV struct strv names = {0};
    int failure = host_tree_open(&comparison->host, comparison->host_path);

    if (failure == 0)
        failure = host_read_names(comparison->host.root, &names);
    if (failure != 0 && failure != ENOENT)
        return host_error(comparison->op->error, failure, comparison->host_path, NULL);
    /* An empty folder is no copy of the upload, so what it lacks was not deleted from it. */
    comparison->applied.new_folder = names.count == 0;
    if (comparison->applied.new_folder)
        return 0;
    TRY(make_applied_key(comparison));
    return read_record(comparison, APPLIED_RECORD_PREFIX, comparison->applied_key.data,
                       &comparison->applied);
}

static bool host_has(const struct difference *item)
{
    return item && (item->verdict == SBX_VERDICT_APPLIED || item->verdict == SBX_VERDICT_ALREADY);
}

static void write_applied(const struct comparison *comparison, struct buf *text)
{
    const struct record_entries *before = &comparison->applied.states;

    record_begin(text, comparison->root);
    if (comparison->applied.new_folder)
        record_add(text, RECORD_NEW_FOLDER, "", "");
    for (size_t i = 0; i < before->count; i++)
        if (!host_has(changes_find(comparison, before->items[i].path)))
            record_add_state(text, before->items[i].path, &before->items[i].state);
    for (size_t i = 0; i < comparison->count; i++)
        if (host_has(&comparison->items[i]) && !comparison->items[i].reverted)
            record_add_state(text, comparison->items[i].path, &comparison->items[i].now);
    record_end(text);
}

static int store_applied(struct comparison *comparison)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf name = {0};

    TRY(make_applied_key(comparison));
    write_applied(comparison, &text);
    record_name(&name, place(comparison, 0), UPLOAD_RECORDS, APPLIED_RECORD_PREFIX,
                comparison->applied_key.data);
    if (text.failed || name.failed)
        return error_no_memory(comparison->op->error);
    return sandbox_write(comparison->sandbox, name.data, text.data, text.len, 0644, comparison->op);
}

void changes_store_applied(struct comparison *comparison)
{
    AUTO_ERROR struct sbx_error *error = NULL;
    struct op *op = comparison->op;
    struct op uncancelled = op_uncancelled(op, &error);

    comparison->op = &uncancelled;
    if (comparison->count > 0 && store_applied(comparison) != 0)
        engine_log(comparison->sandbox->target.engine, op, SBX_LOG_WARNING,
                   "cannot record what was brought to \"%s\", so a further edit to those files "
                   "will be a conflict: %s",
                   comparison->host_path, sbx_error_message(error));
    comparison->op = op;
}

static int find_secret(const struct comparison *comparison, const struct strv *records,
                       const struct difference *item, bool *found)
{
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf name = {0};

    buf_add_str(&path, comparison->root);
    path_append(&path, item->path);
    for (size_t i = 0; i < PLACES && !*found; i++) {
        buf_truncate(&name, 0);
        record_name(&name, place(comparison, i), SECRET_RECORDS, SECRET_RECORD_PREFIX,
                    buf_str(&path));
        if (path.failed || name.failed)
            return error_no_memory(comparison->op->error);
        *found = strv_has_sorted(records, name.data);
    }
    return 0;
}

int changes_drop_secrets(struct comparison *comparison)
{
    AUTO_STRV struct strv records = {0};
    size_t kept = 0;

    if (comparison->count > 0 && comparison->sandbox->container)
        TRY(list_records(comparison, SECRET_RECORDS, &records));
    if (records.count == 0)
        return 0;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct difference *item = &comparison->items[i];
        bool is_secret = false;

        if (!item->now.exists || item->now.type != SBX_DIRECTORY)
            TRY(find_secret(comparison, &records, item, &is_secret));
        if (!is_secret)
            comparison->items[kept++] = *item;
    }
    comparison->count = kept;
    return 0;
}
