/* Finding one container, and starting it again. */
#include <string.h>

#include "provision/describe.h"
#include "provision/provision.h"

int provision_find(struct sbx_engine *engine, const char *name, struct sbx_container **found,
                   struct op *op)
{
    AUTO_CONTAINER struct sbx_container *container = NULL;

    TRY(container_inspect(engine, name, &container, op));
    TRY(container_describe(container, op));
    if (found)
        *found = TAKE(container);
    return 0;
}

int sbx_container_find(struct sbx_engine *engine, const char *name,
                       struct sbx_container **container, struct sbx_cancel *cancel,
                       struct sbx_error **error)
{
    struct op op;
    int code = engine_enter(engine, &op, cancel, error);

    if (container)
        *container = NULL;
    return op_end(&op, code ? code : provision_find(engine, name, container, &op));
}

int sbx_container_exists(struct sbx_engine *engine, const char *name, bool *exists,
                         struct sbx_cancel *cancel, struct sbx_error **error)
{
    AUTO_ERROR struct sbx_error *failure = NULL;

    if (!exists)
        return error_set(error, SBX_E_INVALID_ARGUMENT, "there is no place for the answer");
    int code = sbx_container_find(engine, name, NULL, cancel, &failure);
    *exists = code == 0;
    if (code == SBX_E_SANDBOX_GONE)
        return 0;
    error_move(error, &failure);
    return code;
}

static int start_named(struct sbx_engine *engine, const char *name, struct op *op)
{
    AUTO_CONTAINER struct sbx_container *container = NULL;
    AUTO_STRV struct strv args = {0};
    AUTO_REPLY struct engine_reply reply = {0};
    struct engine_call call = {.phase = "start", .args = &args, .finish_first = true};

    TRY(container_inspect(engine, name, &container, op));
    if (container_is_running(container))
        return 0;
    STRV_ADD(&args, strcmp(container->status, "paused") == 0 ? "unpause" : "start", container->id);
    TRY(engine_run(engine, &call, &reply, op));
    return container_check_alive(engine, container, 0, op);
}

int sbx_container_start(struct sbx_engine *engine, const char *name, struct sbx_cancel *cancel,
                        struct sbx_error **error)
{
    struct op op;
    int code = engine_enter(engine, &op, cancel, error);

    return op_end(&op, code ? code : start_named(engine, name, &op));
}
