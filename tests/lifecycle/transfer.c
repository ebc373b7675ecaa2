/* Transfers to containers that cannot do the work themselves. */
#include "support/batches.h"

SUITE(transfer);

static void tell_engine(const char *verb, struct sbx_sandbox *sandbox)
{
    test_host_sh(
        test_format("$ENGINE %s %s", verb, sbx_container_id(sbx_sandbox_container(sandbox))));
}

Test(transfer, reaches_a_stopped_container_where_a_write_does_not)
{
    struct sbx_sandbox *sandbox = NULL;
    const char *name = test_name();

    test_host_sh(test_format("$SANDBOX_CLI create --name %s --label $LABEL; mkdir -p in/d/empty; "
                             "echo x >in/d/f; ln -s d/f in/link",
                             name));
    CHECK_OK(sbx_sandbox_attach(test_engine(), name, &sandbox, NULL, &test_error));
    tell_engine("stop -t 0", sandbox);
    CHECK_FAILS(test_write(sandbox, "f", "x", SBX_MODE_AUTO), SBX_E_NOT_RUNNING);
    CHECK_OK(test_upload(sandbox, test_batch_of("tree", "in")));
    CHECK_OK(test_download(sandbox, test_batch_of("tree", "out")));
    test_check_same_trees("in", "out");
    sbx_sandbox_free(sandbox);
}

Test(transfer, a_secret_file_reaches_a_sandbox_with_a_read_only_root)
{
    struct sbx_sandbox *sandbox = OWN_SANDBOX("read-only", "true", "user", "1234");
    struct sbx_batch *batch = test_batch();

    sbx_batch_add_bytes(batch, "token", "t", 1, SBX_MODE_AUTO);
    sbx_batch_set_flags(batch, SBX_BATCH_SECRET);
    CHECK_OK(test_upload(sandbox, batch));
    cr_assert_str_eq(test_sh(sandbox, "stat -c %%a token; cat token"), "600\nt");
}
