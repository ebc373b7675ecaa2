#include "sandbox/snapshot/layout.h"

#include <string.h>

#include "base/guest_layout.h"
#include "base/path.h"
#include "sandbox/transfer.h"
#include "sandbox/transfer/record.h"

#define SYMLINK_LIMIT 40

/* ---- Real paths ---- */

/* Stores what layout->seen says of a path whose parent is real. */
static int look_at(struct layout *layout, const char *path, const char **what)
{
    struct strv *seen = &layout->seen;
    AUTO_INVENTORY struct inventory found = {0};
    size_t i = 0;

    while (i < seen->count && strcmp(seen->items[i], path) != 0)
        i += 2;
    if (i == seen->count) {
        TRY(inventory_list_if_there(&found, layout->sandbox, path, 0, layout->op));
        strv_add(seen, path);
        if (found.count == 0)
            strv_add(seen, "?");
        else if (found.files[0].type == SBX_SYMLINK)
            strv_printf(seen, ">%s", found.files[0].target);
        else
            strv_add(seen, found.files[0].type == SBX_DIRECTORY ? "/" : "");
    }
    if (seen->failed)
        return error_no_memory(layout->op->error);
    *what = seen->items[i + 1];
    return 0;
}

/* Moves the first name of rest to the end of real, or puts a symlink's target in its place. */
static int take_name(struct layout *layout, struct buf *real, struct buf *rest, const char **what)
{
    AUTO_FREE char *name = strndup(rest->data, strcspn(rest->data, "/"));
    struct buf next = {0};

    if (!name)
        return error_no_memory(layout->op->error);
    buf_consume(rest, strlen(name) + (rest->data[strlen(name)] == '/'));
    *what = "/";
    if (strcmp(name, "..") == 0)
        buf_truncate(real, path_parent_len(real->data));
    if (strlen(name) <= 2 && strspn(name, ".") == strlen(name))
        return 0;
    path_append(real, name);
    if (real->failed)
        return error_no_memory(layout->op->error);
    TRY(look_at(layout, real->data, what));
    if (**what != '>')
        return 0;
    buf_truncate(real, (*what)[1] == '/' ? 1 : path_parent_len(real->data));
    buf_printf(&next, "%s/%s", *what + 1, buf_str(rest));
    buf_free(rest);
    *rest = next;
    return 0;
}

/* Fills the empty buffer real, and stores what is there, as layout->seen has it. */
static int resolve(struct layout *layout, const char *path, struct buf *real, char *kind)
{
    AUTO_BUF struct buf rest = {0};
    const char *what = "/";

    buf_add_char(real, '/');
    buf_add_str(&rest, path);
    for (int hops = 0; !real->failed && !rest.failed; hops += *what == '>') {
        *kind = hops > SYMLINK_LIMIT ? '?' : *what;
        if (*kind == '?' || strspn(buf_str(&rest), "/") == rest.len) {
            *kind = *kind == '>' ? '/' : *kind;
            return 0;
        }
        TRY(take_name(layout, real, &rest, &what));
    }
    return error_no_memory(layout->op->error);
}

/* For a directory that may be missing or out of the user's reach: it then keeps its name. */
static int resolve_directory(struct layout *layout, const char *path, char **resolved)
{
    AUTO_BUF struct buf real = {0};
    char kind = '?';
    int code = resolve(layout, path, &real, &kind);

    if (code != 0 && code != SBX_E_PERMISSION_DENIED)
        return code;
    error_clear(layout->op->error);
    return path_resolve("/", code == 0 && kind != '?' ? real.data : path, resolved,
                        layout->op->error);
}

/* ---- Mounts ---- */

bool is_below_any(const struct strv *roots, const char *path)
{
    for (size_t i = 0; i < roots->count; i++)
        if (path_below(roots->items[i], path))
            return true;
    return false;
}

const struct layout_mount *layout_mount_over(const struct layout *layout, const char *path)
{
    const struct layout_mount *deepest = NULL;

    for (size_t i = 0; i < layout->mount_count; i++)
        if (path_below(layout->mounts[i].path, path) &&
            (!deepest || path_below(deepest->path, layout->mounts[i].path)))
            deepest = &layout->mounts[i];
    return deepest;
}

static int add_mount(struct layout *layout, struct json_value name, const char *kind)
{
    AUTO_FREE char *given = json_strdup(name);
    AUTO_FREE char *path = NULL;

    if (!given || !array_grow(&layout->mounts, &layout->mount_capacity, layout->mount_count,
                              sizeof(*layout->mounts)))
        return error_no_memory(layout->op->error);
    TRY(resolve_directory(layout, given, &path));
    const struct layout_mount *over = layout_mount_over(layout, path);
    if (!is_below_any(&layout->own, path) && !(over && strcmp(over->path, path) == 0))
        layout->mounts[layout->mount_count++] = (struct layout_mount){TAKE(path), kind, false};
    return 0;
}

static int find_mounts(struct layout *layout)
{
    struct json_value root = json_root(&layout->sandbox->container->json);
    struct json_value tmpfs = json_at(root, "HostConfig.Tmpfs");
    struct json_value mounts = json_get(root, "Mounts");

    JSON_EACH (key, tmpfs)
        TRY(add_mount(layout, key, "tmpfs"));
    JSON_EACH (item, mounts) {
        struct json_value type = json_get(item, "Type");
        const char *kind = json_equals(type, "volume") ? "volume" : "host_mount";

        TRY(add_mount(layout, json_get(item, "Destination"),
                      json_equals(type, "tmpfs") ? "tmpfs" : kind));
    }
    return 0;
}

static bool is_hosts(const struct layout_mount *mount)
{
    return strcmp(mount->kind, "host_mount") == 0;
}

/* Chooses the mounts that hold the working directory or a part of it. */
static int find_fetched(struct layout *layout)
{
    AUTO_FREE char *workdir = NULL;
    AUTO_STRV struct strv roots = {0};

    TRY(resolve_directory(layout, layout->sandbox->container->workdir, &workdir));
    const struct layout_mount *home = layout_mount_over(layout, workdir);
    if (!home && path_below("/dev", workdir))
        strv_add(&roots, workdir);
    for (size_t i = 0; i < layout->mount_count; i++) {
        struct layout_mount *mount = &layout->mounts[i];
        bool is_inside = path_below(workdir, mount->path);

        mount->taken = !is_hosts(mount) && (is_inside || mount == home);
        if (mount->taken)
            strv_add(&roots, is_inside ? mount->path : workdir);
    }
    strv_sort(&roots);
    for (size_t i = 0; i < roots.count; i++)
        if (!is_below_any(&layout->fetched, roots.items[i]))
            strv_add(&layout->fetched, roots.items[i]);
    return roots.failed || layout->fetched.failed ? error_no_memory(layout->op->error) : 0;
}

/* ---- Secrets ---- */

static int add_secret(struct layout *layout, const char *record, const struct buf *path)
{
    AUTO_BUF struct buf real = {0};
    char kind = '?';

    if (strlen(buf_str(path)) != path->len || !path_is_clean(buf_str(path)))
        return error_path(layout->op->error, SBX_E_IO, record, "this record is damaged");
    TRY(resolve(layout, path->data, &real, &kind));
    if (kind == '\0' && !strv_has(&layout->secrets, real.data))
        strv_add(&layout->secrets, real.data);
    return 0;
}

static int find_secrets(struct layout *layout)
{
    AUTO_INVENTORY struct inventory records = {0};
    AUTO_BATCH struct sbx_batch *batch = sbx_batch_new();
    AUTO_BUF struct buf directory = {0};
    struct op *op = layout->op;

    buf_printf(&directory, "%s/" SECRET_RECORDS, sandbox_state_directory(layout->sandbox));
    if (!batch || directory.failed)
        return error_no_memory(op->error);
    TRY(inventory_list_if_there(&records, layout->sandbox, directory.data,
                                SBX_CALL_FOLLOW | SBX_CALL_CHILDREN | SBX_CALL_SKIP_HIDDEN, op));
    for (size_t i = 1; i < records.count; i++) {
        const char *path = records.files[i].path;

        if (strncmp(path_base(path), SECRET_RECORD_PREFIX, strlen(SECRET_RECORD_PREFIX)) != 0)
            return error_path(op->error, SBX_E_UNSUPPORTED, path,
                              "this release does not know such a record");
        sbx_batch_add_path(batch, path, NULL, SBX_MODE_AUTO);
    }
    TRY(sandbox_download(layout->sandbox, batch, op));
    for (size_t i = 0; i < batch->count; i++)
        TRY(add_secret(layout, batch->items[i].path, &batch->items[i].output));
    strv_sort(&layout->secrets);
    return layout->secrets.failed ? error_no_memory(op->error) : 0;
}

bool layout_is_secret(const struct layout *layout, const char *path)
{
    return strv_has_sorted(&layout->secrets, path);
}

/* ---- The whole ---- */

int layout_survey(struct layout *layout)
{
    AUTO_FREE char *fallback = NULL;

    TRY(resolve_directory(layout, FALLBACK_STATE_DIRECTORY, &fallback));
    STRV_ADD(&layout->own, GUEST_DIRECTORY, INHERITED_DIRECTORY, fallback);
    if (layout->own.failed)
        return error_no_memory(layout->op->error);
    TRY(find_mounts(layout));
    TRY(find_fetched(layout));
    int code = find_secrets(layout);
    if (code != 0)
        error_prefix(layout->op->error, "cannot tell which files are secret: ");
    return code;
}

static void add_left_out(const struct layout *layout, const char *reason, const char *path,
                         struct strv *left_out)
{
    AUTO_BUF struct buf shown = {0};

    secrets_scrub(layout->op->secrets, path, strlen(path), &shown);
    strv_printf(left_out, "%s:%s", reason, buf_str(&shown));
    left_out->failed |= shown.failed;
}

void layout_list_left_out(const struct layout *layout, struct strv *left_out)
{
    for (size_t i = 0; i < layout->mount_count; i++) {
        const struct layout_mount *mount = &layout->mounts[i];

        /* Of a mount that is above the working directory, the rest is left out. */
        if (!mount->taken || !is_below_any(&layout->fetched, mount->path))
            add_left_out(layout, mount->kind, mount->path, left_out);
    }
    for (size_t i = 0; i < layout->secrets.count; i++)
        add_left_out(layout, "secret", layout->secrets.items[i], left_out);
    strv_sort(left_out);
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; i < layout->mount_count; i++)
        free(layout->mounts[i].path);
    free(layout->mounts);
    strv_free(&layout->fetched);
    strv_free(&layout->own);
    strv_free(&layout->secrets);
    strv_free(&layout->seen);
}
