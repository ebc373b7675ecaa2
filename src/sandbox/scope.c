#include "sandbox/scope.h"

#include <string.h>

#include "base/path.h"

int scope_open(struct scope *scope, struct sbx_sandbox *sandbox, const char *root, struct op *op)
{
    scope->sandbox = sandbox;
    scope->op = op;
    TRY(sandbox_resolve(sandbox, root ? root : ".", &scope->root, op));
    return listing_new(&scope->listing, op);
}

int scope_set_glob(struct scope *scope, const char *pattern)
{
    const char *below = pattern && *pattern == '/' ? path_below(scope->root, pattern) : NULL;

    /* Results have absolute paths, so people write patterns that start with the root's. */
    scope->pattern = below && *below ? below - 1 : pattern;
    return glob_compile(scope->pattern, &scope->glob, scope->op->error);
}

static int take_entry(void *data, const struct sbx_entry *entry)
{
    struct scope *scope = data;
    const char *relative = path_below(scope->root, entry->path);
    bool keep = true;

    if (!*relative) {
        scope->has_root = true;
        scope->root_type = entry->type;
        keep = entry->type != SBX_DIRECTORY ||
               !(scope->flags & (SBX_CALL_CHILDREN | SBX_CALL_RECURSIVE));
    } else if (scope->flags & SBX_CALL_RECURSIVE) {
        keep = entry->type == SBX_FILE && (!scope->glob || glob_match(scope->glob, relative));
    }
    return keep ? listing_add(scope->listing, entry, scope->op) : 0;
}

int scope_fail_path(void *data, const char *path, int code, const char *reason)
{
    struct scope *scope = data;
    const char *relative = path_below(scope->root, path);

    if (!relative || !*relative)
        return error_path(scope->op->error, code, path, reason);
    if (scope->glob && !glob_may_enter(scope->glob, relative) && !glob_match(scope->glob, relative))
        return 0;
    return listing_skip(scope->listing, path, code, scope->op);
}

/* Spares the backend the parts of the tree in which nothing can match. */
static unsigned narrow(const struct glob *glob, unsigned flags)
{
    if (!glob_reaches_hidden(glob))
        flags |= SBX_CALL_SKIP_HIDDEN;
    if (!glob_reaches_git(glob))
        flags |= SBX_CALL_SKIP_GIT;
    return glob_is_shallow(glob) ? (flags & ~SBX_CALL_RECURSIVE) | SBX_CALL_CHILDREN : flags;
}

int scope_list(struct scope *scope, unsigned flags)
{
    static const struct call_consumer consumer = {.add_entry = take_entry,
                                                  .fail_path = scope_fail_path};
    struct sbx_call call = {.op = scope->op,
                            .paths = (const char *const[]){scope->root},
                            .path_count = 1,
                            .flags = scope->glob ? narrow(scope->glob, flags) : flags,
                            .consumer = &consumer,
                            .data = scope};

    scope->flags = flags;
    scope->root_type = SBX_DIRECTORY;
    int code = call_run(scope->sandbox->backend.list, scope->sandbox->self, &call);
    if (code == 0 && !scope->has_root)
        return error_path(scope->op->error, SBX_E_ENGINE_FAILED, scope->root,
                          "the sandbox's listing does not account for it");
    if (code >= 0 && (flags & SBX_CALL_RECURSIVE) && scope->root_type == SBX_SPECIAL)
        return error_path(scope->op->error, SBX_E_INVALID_PATH, scope->root,
                          "it is neither a regular file nor a directory");
    return code == CALL_ENOUGH ? 0 : code;
}

int scope_finish(struct scope *scope, struct sbx_listing **listing)
{
    TRY(listing_finish(scope->listing, scope->op));
    *listing = TAKE(scope->listing);
    return 0;
}

void scope_free(struct scope *scope)
{
    free(scope->root);
    glob_free(scope->glob);
    sbx_listing_free(scope->listing);
}
