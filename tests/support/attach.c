#include "support/attach.h"

static void free_sandbox(void *sandbox)
{
    sbx_sandbox_free(sandbox);
}

struct sbx_sandbox *test_attach(struct sbx_engine *engine, const char *name)
{
    struct sbx_sandbox *sandbox = NULL;

    CHECK_OK(sbx_sandbox_attach(engine, name, &sandbox, NULL, &test_error));
    test_defer(free_sandbox, sandbox);
    return sandbox;
}
