#include "support/file_tools.h"

SUITE(special_files);

Test(special_files, get_a_quick_error_and_never_a_hang)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    test_sh(sandbox, "mkfifo pipe; echo x >f; ln -s /dev/zero zero; ln -s loop loop");
    CHECK_ANSWER(tool_ls(sandbox, NULL), "f|loop->loop|pipe!|zero->/dev/zero");
    CHECK_ANSWER(tool_read(sandbox, "pipe"), "<invalid_path>");
    CHECK_ANSWER(tool_edit(sandbox, "zero", "x", "y", 0), "<invalid_path>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x"), "f:1:x");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .root = "pipe"), "<invalid_path>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .root = "loop"), "<invalid_path>");
}

Test(special_files, in_proc_are_read_though_their_size_is_0)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    CHECK_ANSWER(tool_read(sandbox, "/proc/sys/kernel/ostype"), "Linux\n");
    CHECK_ANSWER(TOOL_GREP(sandbox, "Linux", .root = "/proc/sys/kernel/ostype"),
                 "/proc/sys/kernel/ostype:1:Linux");
}
