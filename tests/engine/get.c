/* Getting, listing and removing files that only a command can make. */
#include "support/batches.h"

SUITE(get);

static struct sbx_batch *batch_to_memory(const char *const *paths)
{
    struct sbx_batch *batch = test_batch();

    for (; *paths; paths++)
        sbx_batch_add_path(batch, *paths, NULL, SBX_MODE_AUTO);
    return batch;
}
#define BATCH_TO_MEMORY(...) batch_to_memory((const char *const[]){__VA_ARGS__, NULL})

Test(get, tells_each_cause_of_failure_apart)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    struct sbx_batch *batch = BATCH_TO_MEMORY("missing", "dangling", "loop", "fifo", "/dev/tty",
                                              "f/below", "f", "unreadable", "shut/f");

    test_sh(sandbox, "ln -s missing dangling; ln -s loop loop; mkfifo fifo; mkdir shut; "
                     "printf x | tee f unreadable >shut/f; chmod 0 unreadable shut");
    CHECK_FAILS(test_download(sandbox, batch), SBX_E_FILE_NOT_FOUND);
    cr_assert_str_eq(test_item_codes(batch),
                     "file_not_found file_not_found invalid_path invalid_path invalid_path "
                     "not_directory ok permission_denied permission_denied");
    cr_assert_str_eq(sbx_batch_bytes(batch, 6, NULL), "x");
}

Test(get, has_the_bytes_of_every_link_and_of_files_in_proc_among_others)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    struct sbx_batch *const batches[] = {
        BATCH_TO_MEMORY("hard", "twin"),
        BATCH_TO_MEMORY("plain", "link", "plain"),
        BATCH_TO_MEMORY("plain", "kernel/ostype", "/proc/sys/kernel/ostype"),
    };

    test_sh(sandbox, "echo Linux | tee hard >plain; ln hard twin; ln -s plain link; "
                     "ln -s /proc/sys/kernel kernel");
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        CHECK_OK(test_download(sandbox, batches[i]));
        for (size_t j = 0; j < sbx_batch_count(batches[i]); j++)
            cr_assert_str_eq(sbx_batch_bytes(batches[i], j, NULL), "Linux\n");
    }
}

Test(get, of_a_symlink_has_its_exact_target)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    test_sh(sandbox, "ln -s \"'a' -> \\\\n\n\" \"it's -> b\"");
    cr_assert_str_eq(sbx_entry_target(test_describe(sandbox, "it's -> b")), "'a' -> \\n\n");
}

SUITE(remove);

static int remove_path(struct sbx_sandbox *sandbox, const char *path, unsigned flags)
{
    return sbx_sandbox_delete(sandbox, path, flags, NULL, &test_error);
}

Test(remove, has_the_codes_of_unlink_and_follows_no_symlink)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    test_sh(sandbox, "mkdir -p kept tree/d stuck/shut; touch kept/f stuck/shut/f; mkfifo tree/d/p; "
                     "ln -s ../kept tree/link; ln -s kept link; chmod 0 stuck/shut kept/f");
    CHECK_FAILS(remove_path(sandbox, "kept/f/below", 0), SBX_E_NOT_DIRECTORY);
    CHECK_FAILS(remove_path(sandbox, "stuck/shut/f", 0), SBX_E_PERMISSION_DENIED);
    CHECK_FAILS(remove_path(sandbox, "stuck", SBX_DELETE_RECURSIVE), SBX_E_PERMISSION_DENIED);
    CHECK_OK(remove_path(sandbox, "link", SBX_DELETE_RECURSIVE));
    CHECK_OK(remove_path(sandbox, "tree", SBX_DELETE_RECURSIVE));
    cr_assert_str_eq(test_sh(sandbox, "echo * kept/*"), "kept stuck kept/f\n");
}
