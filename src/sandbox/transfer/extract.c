/* Carries out a plan on the host. Below the destination no symlink is followed, whether it was
 * there before or has just been made. */
#include <errno.h>
#include <fcntl.h>

#include "sandbox/transfer/get.h"
#include "sandbox/transfer/host_file.h"
#include "sandbox/transfer/tree_plan.h"

/* A new directory is private and writable until it is full. */
#define MODE_WHILE_FILLING 0700

static int make_root(struct tree_plan *plan)
{
    const char *path = plan->item->host_path;

    TRY(host_make_parents(path));
    plan->entries[0].made = mkdir(path, MODE_WHILE_FILLING) == 0;
    int failure = plan->entries[0].made || errno == EEXIST ? ENOENT : errno;
    if (stat(path, &plan->root) != 0)
        return errno == ENOENT ? failure : errno;
    return S_ISDIR(plan->root.st_mode) ? 0 : ENOTDIR;
}

void tree_plan_make_root(struct tree_plan *plan)
{
    int failure = plan->count > 0 ? make_root(plan) : 0;

    if (failure == 0)
        return;
    host_error(&plan->item->error, failure, plan->item->host_path, NULL);
    tree_plan_free(plan);
}

void tree_plan_remove_root(const struct tree_plan *plan)
{
    struct stat status;

    if (plan->count > 0 && plan->entries[0].made && stat(plan->item->host_path, &status) == 0 &&
        is_same_file(&status, &plan->root))
        rmdir(plan->item->host_path);
}

/* Another tree of the batch may have changed a symlink on the way to this one. */
static int open_root(const struct tree_plan *plan, struct host_tree *tree)
{
    struct stat status;

    TRY(host_tree_open(tree, plan->item->host_path));
    if (fstat(tree->root, &status) != 0)
        return errno;
    return is_same_file(&status, &plan->root) ? 0 : ESTALE;
}

static int make_entry(struct host_tree *tree, struct plan_entry *entry)
{
    const char *name = path_base(entry->relative);
    struct stat status;

    TRY(host_tree_enter_parent(tree, entry->relative));
    if (entry->type == SBX_SYMLINK)
        return host_make_symlink(tree->fd, name, entry->target);
    entry->made = mkdirat(tree->fd, name, MODE_WHILE_FILLING) == 0;
    if (entry->made)
        return 0;
    if (errno != EEXIST || fstatat(tree->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

static int set_mode(struct host_tree *tree, const struct plan_entry *entry)
{
    TRY(host_tree_enter_parent(tree, entry->relative));
    AUTO_CLOSE int fd = openat(tree->fd, *entry->relative ? path_base(entry->relative) : ".",
                               O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? errno : host_set_mode(fd, entry->mode & DIRECTORY_MODE_BITS);
}

static void blame(struct tree_plan *plan, struct plan_entry *entry, int failure)
{
    if (failure == 0)
        return;
    host_error(&plan->item->error, failure, plan->item->host_path, entry->relative);
    entry->taken = false;
}

static int fill(struct tree_plan *plan, struct host_tree *tree, struct transfer *transfer)
{
    struct batch_item *item = plan->item;
    AUTO_WANTED struct wanted_files wanted = {.tree = tree};

    for (size_t i = 1; i < plan->count; i++) {
        struct plan_entry *entry = &plan->entries[i];
        struct wanted_file file = {.path = entry->path, .item = item, .relative = entry->relative};

        TRY(op_check(transfer->op));
        entry->taken &= plan->entries[entry->parent].taken;
        if (!entry->taken)
            continue;
        if (entry->type == SBX_FILE)
            TRY(wanted_files_add(&wanted, file, transfer->op));
        else if (entry->type == SBX_SPECIAL)
            transfer_skip(transfer, item, item->path, entry->relative);
        else
            blame(plan, entry, make_entry(tree, entry));
    }
    int code = wanted_files_get(&wanted, transfer);
    for (size_t i = 0; i < wanted.count; i++)
        error_move(&item->error, &wanted.files[i].error);
    return code;
}

int tree_plan_extract(struct tree_plan *plan, struct transfer *transfer)
{
    AUTO_HOST_TREE struct host_tree tree = HOST_TREE_CLOSED;

    if (plan->count > 0)
        blame(plan, &plan->entries[0], open_root(plan, &tree));
    if (plan->count == 0 || !plan->entries[0].taken)
        return 0;
    int code = fill(plan, &tree, transfer);
    for (size_t i = plan->count; i-- > 0;)
        if (plan->entries[i].made)
            blame(plan, &plan->entries[i], set_mode(&tree, &plan->entries[i]));
    return code;
}
