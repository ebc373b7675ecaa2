#include <string.h>

#include "backend/copy.h"
#include "backend/copy/operations.h"

const char *copy_take_reason(struct op *op, struct sbx_error **error)
{
    error_move(error, op->error);
    const char *message = sbx_error_message(*error);
    const char *path = sbx_error_detail(*error, "path");
    size_t prefix = path ? strlen(path) + strlen("\"\": ") : 0;

    return prefix < strlen(message) ? message + prefix : message;
}

static int refuse(void *self, struct sbx_call *call)
{
    const struct target *target = self;

    return error_set(call->op->error, SBX_E_UNSUPPORTED,
                     "\"%s\" can run nothing, and the engine's `cp` only copies files. Start it, "
                     "or use an image that has a shell, or the channel backend.",
                     target->container->name);
}

const struct sbx_backend copy_backend = {
    .size = sizeof(copy_backend),
    .name = "copy",
    .exec = refuse,
    .put = copy_put,
    .get = copy_get,
    .list = copy_list,
    .remove = refuse,
};
