#include "backend/direct/direct.h"
#include "backend/direct/script.h"

static int take_failure(void *call, const char *path, int code, const char *reason)
{
    return sbx_call_fail_path(call, path, code, reason);
}

static const struct script script = {
    .phase = "delete",
    .text =
#include "backend/direct/remove.sh.h"
        , .failure = take_failure,
};

int direct_remove(void *self, struct sbx_call *call)
{
    AUTO_BUF struct buf request = {.wipe = true};

    script_add_field(&request, call->flags & SBX_CALL_RECURSIVE ? "tree" : "one");
    for (size_t i = 0; i < call->path_count; i++)
        script_add_field(&request, call->paths[i]);
    return script_run(&script, self, &request, call, call->op);
}
