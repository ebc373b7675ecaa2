#include <time.h>

#include "support/batches.h"

SUITE(write);

static struct sbx_sandbox *sandbox_with(const char *script)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    test_host_sh(test_format("mkdir in; cd in; %s", script));
    CHECK_OK(test_upload(sandbox, test_batch_of(".", "in")));
    return sandbox;
}

Test(write, makes_parents_and_stamps_the_current_time)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    time_t before = time(NULL);

    CHECK_OK(test_write(sandbox, "a/b/new.py", "x = 1\n", SBX_MODE_AUTO));
    const struct sbx_entry *file = test_describe(sandbox, "a/b/new.py");
    cr_assert_eq(sbx_entry_mode(file), 0644);
    cr_assert_geq(sbx_entry_mtime(file), before - 1);
    cr_assert_eq(sbx_entry_mode(test_describe(sandbox, "a")), 0755);
    cr_assert_str_eq(test_fetch(sandbox, "a/b/new.py"), "x = 1\n");

    CHECK_OK(sbx_sandbox_write(sandbox, "a/b/new.py", NULL, 0, 0600, NULL, &test_error));
    file = test_describe(sandbox, "a/b/new.py");
    cr_assert_eq(sbx_entry_mode(file), 0600);
    cr_assert_eq(sbx_entry_size(file), 0);
}

Test(write, never_replaces_a_directory)
{
    struct sbx_sandbox *sandbox = sandbox_with("mkdir d; echo kept >d/f; ln -s d link");

    CHECK_FAILS(test_write(sandbox, "d", "x", SBX_MODE_AUTO), SBX_E_IS_DIRECTORY);
    CHECK_FAILS(test_write(sandbox, "link", "x", SBX_MODE_AUTO), SBX_E_IS_DIRECTORY);
    CHECK_FAILS(test_write(sandbox, "new/", "x", SBX_MODE_AUTO), SBX_E_IS_DIRECTORY);
    CHECK_FAILS(test_write(sandbox, "/", "x", SBX_MODE_AUTO), SBX_E_IS_DIRECTORY);
    CHECK_FAILS(test_write(sandbox, "d/f/below", "x", SBX_MODE_AUTO), SBX_E_NOT_DIRECTORY);
    cr_assert_str_eq(test_fetch(sandbox, "d/f"), "kept\n");
}

Test(write, goes_through_a_symlink_and_keeps_the_mode)
{
    struct sbx_sandbox *sandbox = sandbox_with(
        "echo old >run.sh; chmod 755 run.sh; ln -s run.sh link; ln -s absent dangling; "
        "ln -s loop loop");

    CHECK_OK(test_write(sandbox, "link", "new", SBX_MODE_AUTO));
    CHECK_OK(test_write(sandbox, "dangling", "made", SBX_MODE_AUTO));
    CHECK_FAILS(test_write(sandbox, "loop", "x", SBX_MODE_AUTO), SBX_E_INVALID_PATH);
    CHECK_OK(test_download(sandbox, test_batch_of(".", "out")));
    test_host_sh("printf new >in/run.sh; printf made >in/absent");
    test_check_same_trees("in", "out");
}

Test(write, obeys_the_permissions_that_commands_obey)
{
    struct sbx_sandbox *sandbox =
        sandbox_with("echo old >locked; chmod 444 locked; mkdir d; echo old >d/f; chmod 555 d");

    CHECK_FAILS(test_write(sandbox, "locked", "new", SBX_MODE_AUTO), SBX_E_PERMISSION_DENIED);
    CHECK_FAILS(test_write(sandbox, "d/new", "new", SBX_MODE_AUTO), SBX_E_PERMISSION_DENIED);
    CHECK_OK(test_write(sandbox, "d/f", "new", SBX_MODE_AUTO));
    CHECK_OK(test_download(sandbox, test_batch_of(".", "out")));
    test_host_sh("printf new >in/d/f");
    test_check_same_trees("in", "out");
}

Test(write, refuses_bad_arguments)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    CHECK_FAILS(test_write(sandbox, "", "x", SBX_MODE_AUTO), SBX_E_INVALID_PATH);
    CHECK_FAILS(test_write(sandbox, NULL, "x", SBX_MODE_AUTO), SBX_E_INVALID_PATH);
    CHECK_FAILS(test_write(sandbox, test_format("%0256d", 0), "x", 0644), SBX_E_INVALID_PATH);
    CHECK_FAILS(test_write(sandbox, "f", "x", 0100644), SBX_E_INVALID_ARGUMENT);
    CHECK_FAILS(sbx_sandbox_write(sandbox, "f", NULL, 1, 0644, NULL, &test_error),
                SBX_E_INVALID_ARGUMENT);
}
