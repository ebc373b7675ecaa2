#include "backend/fake/fake.h"
#include "sandbox/sandbox.h"

int sbx_fake_open(struct sbx_fake *fake, struct sbx_sandbox **sandbox, struct sbx_error **error)
{
    if (!fake)
        return error_set(error, SBX_E_INVALID_ARGUMENT, "the fake is NULL");
    TRY(sbx_sandbox_from_backend(&fake_backend, fake, FAKE_WORKDIR, sandbox, error));
    int code = fake_attach(fake, error);
    if (code != 0) {
        (*sandbox)->backend.close = NULL;
        sbx_sandbox_free(TAKE(*sandbox));
    }
    return code;
}
