#include "sandbox/transfer/get.h"

#include "sandbox/transfer/host_file.h"

struct get {
    struct transfer *transfer;
    struct wanted_files *wanted;
    size_t ended;
    size_t memory_used;

    struct wanted_file *file; /* the one that was begun */
    struct host_file host;
    int mode;
    uint64_t size;
};

static void fail_on_host(struct wanted_file *file, int failure)
{
    if (failure != 0)
        host_error(&file->error, failure, file->item->host_path, file->relative);
}

static int begin_on_host(struct get *get, const struct wanted_file *file)
{
    if (!file->relative)
        return host_file_begin_named(&get->host, file->item->host_path);
    TRY(host_tree_enter_parent(get->wanted->tree, file->relative));
    return host_file_begin(&get->host, get->wanted->tree->fd, path_base(file->relative));
}

static int refuse_twice(struct get *get, const struct wanted_file *file)
{
    if (!file->ended)
        return 0;
    return error_path(get->transfer->op->error, SBX_E_ENGINE_FAILED, file->path,
                      "the sandbox sent it twice");
}

static void end(struct get *get, struct wanted_file *file)
{
    host_file_close(&get->host);
    if (file->error && file->memory) {
        get->memory_used -= file->memory->len;
        buf_free(file->memory);
    }
    file->ended = true;
    get->file = NULL;
    get->ended++;
}

/* The rest of a file that has failed is read only to reach the files after it. */
static int go_on(struct get *get)
{
    if (!get->file->error || get->ended + 1 < get->wanted->count)
        return 0;
    end(get, get->file);
    return CALL_ENOUGH;
}

static int begin_file(void *data, size_t index, int mode)
{
    struct get *get = data;
    struct wanted_file *file = &get->wanted->files[index];
    bool is_item = file->item && !file->relative;

    TRY(refuse_twice(get, file));
    get->file = file;
    get->size = 0;
    get->mode =
        (is_item && file->item->mode != SBX_MODE_AUTO ? file->item->mode : mode) & FILE_MODE_BITS;
    if (is_item && path_names_directory(file->item->given_path))
        error_path(&file->error, SBX_E_NOT_DIRECTORY, file->path, NULL);
    else if (file->item && !file->memory)
        fail_on_host(file, begin_on_host(get, file));
    if (file->item)
        TRY(transfer_begin_file(get->transfer, file->path));
    return go_on(get);
}

static void add_to_memory(struct get *get, const char *bytes, size_t len)
{
    struct wanted_file *file = get->file;

    if (len > get->wanted->memory_limit - get->memory_used) {
        error_path(&file->error, SBX_E_TOO_LARGE, file->path, get->wanted->too_large);
        return;
    }
    buf_add(file->memory, bytes, len);
    if (file->memory->failed)
        error_path(&file->error, SBX_E_NO_MEMORY, file->path, NULL);
    else
        get->memory_used += len;
}

static int write_bytes(void *data, const char *bytes, size_t len)
{
    struct get *get = data;
    struct wanted_file *file = get->file;

    if (!file)
        return CALL_ENOUGH;
    get->size += len;
    file->was_streamed |= get->host.is_stream;
    if (!file->error && file->memory) {
        add_to_memory(get, bytes, len);
    } else if (!file->error) {
        int failure = host_file_write(&get->host, bytes, len, get->transfer->op);

        TRY(op_check(get->transfer->op));
        fail_on_host(file, failure);
    }
    TRY(file->item ? transfer_advance(get->transfer, len) : op_check(get->transfer->op));
    return go_on(get);
}

static int end_file(void *data, size_t index, int code, const char *reason)
{
    struct get *get = data;
    struct wanted_file *file = &get->wanted->files[index];

    TRY(refuse_twice(get, file));
    file->is_directory = code == SBX_E_IS_DIRECTORY && !get->file;
    if (code != 0)
        error_path(&file->error, code, file->path, reason);
    if (!file->error && !file->memory)
        fail_on_host(file, host_file_commit(&get->host, get->mode));
    if (!file->error && file->item) {
        file->item->files++;
        file->item->bytes += get->size;
    }
    end(get, file);
    return 0;
}

int wanted_files_get(struct wanted_files *wanted, struct transfer *transfer)
{
    static const struct call_consumer consumer = {
        .begin_file = begin_file, .write = write_bytes, .end_file = end_file};
    struct get get = {.transfer = transfer, .wanted = wanted, .host = HOST_FILE_CLOSED};

    if (wanted->count == 0)
        return 0;
    AUTO_FREE const char **paths = calloc(wanted->count + 1, sizeof(*paths));
    if (!paths)
        return error_no_memory(transfer->op->error);
    for (size_t i = 0; i < wanted->count; i++)
        paths[i] = wanted->files[i].path;
    struct sbx_call call = {.op = transfer->op,
                            .paths = paths,
                            .path_count = wanted->count,
                            .consumer = &consumer,
                            .data = &get};

    int code = call_run(transfer->backend->get, transfer->self, &call);
    host_file_close(&get.host);
    if (code < 0 || get.ended == wanted->count)
        return code < 0 ? code : 0;
    return error_set(transfer->op->error, SBX_E_ENGINE_FAILED,
                     "the sandbox stopped before it had sent every file");
}

int wanted_files_add(struct wanted_files *wanted, struct wanted_file file, struct op *op)
{
    if (!array_grow(&wanted->files, &wanted->capacity, wanted->count, sizeof(file)))
        return error_no_memory(op->error);
    wanted->files[wanted->count++] = file;
    return 0;
}

void wanted_files_free(struct wanted_files *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        sbx_error_free(wanted->files[i].error);
    free(wanted->files);
}
