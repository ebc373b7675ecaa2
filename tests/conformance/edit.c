#include <pthread.h>

#include "support/file_tools.h"

SUITE(edit);

static void check_on_host(struct sbx_sandbox *sandbox, const char *script)
{
    tool_download(sandbox, ".", "out");
    struct host_run run = test_host("set -ex; cd out\n%s", script);
    cr_assert_eq(run.status, 0, "%s%s", run.out, run.err);
}

Test(edit, changes_only_the_matched_bytes_of_files_as_people_save_them)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "printf '\\357\\273\\277a\\r\\nb\\r\\nc' >crlf\n"
                              "printf '\\377\\376\\351\\0\\r\\0\\n\\0z\\0' >utf16\n"
                              "printf 'caf\\351 \\200\\n' >ansi\n"
                              "printf '#!/bin/sh\\nold\\n' >script; chmod 755 script\n"
                              "ln -s script link");
    CHECK_ANSWER(tool_edit(sandbox, "crlf", "b\n", "b1\nb2\n", 0), "1");
    CHECK_ANSWER(tool_edit(sandbox, "utf16", "é", "ü\nx", 0), "1");
    CHECK_ANSWER(tool_edit(sandbox, "ansi", "café", "thé", 0), "1");
    CHECK_ANSWER(tool_edit(sandbox, "ansi", "thé", "茶", 0), "<encoding>");
    CHECK_ANSWER(tool_edit(sandbox, "link", "old", "new", 0), "1");
    check_on_host(sandbox,
                  "printf '\\357\\273\\277a\\r\\nb1\\r\\nb2\\r\\nc' | cmp - crlf\n"
                  "printf '\\377\\376\\374\\0\\r\\0\\n\\0x\\0\\r\\0\\n\\0z\\0' | cmp - utf16\n"
                  "printf 'th\\351 \\200\\n' | cmp - ansi\n"
                  "printf '#!/bin/sh\\nnew\\n' | cmp - script\n"
                  "test -L link; test $(stat -c %a script) = 755");
}

Test(edit, changes_nothing_unless_the_match_is_clear)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_write(sandbox, "d/f", "x\ny\nx\n");
    CHECK_ANSWER(tool_edit(sandbox, "d/f", "", "z", SBX_EDIT_ALL), "<invalid_argument>");
    CHECK_ANSWER(tool_edit(sandbox, "d/f", "y", "z", 2), "<invalid_argument>");
    CHECK_ANSWER(tool_edit(sandbox, "d/f", "z", "y", SBX_EDIT_ALL), "<no_match>");
    CHECK_ANSWER(tool_edit(sandbox, "d/f", "x", "z", 0), "<multiple_matches>");
    cr_assert_str_eq(sbx_error_detail(test_error, "lines"), "1,3");
    CHECK_ANSWER(tool_edit(sandbox, "d", "x", "z", 0), "<is_directory>");
    CHECK_ANSWER(tool_edit(sandbox, "missing", "x", "z", 0), "<file_not_found>");
    CHECK_ANSWER(tool_edit(sandbox, "d/f", "x", "xx", SBX_EDIT_ALL), "2");
    CHECK_ANSWER(tool_read(sandbox, "d/f"), "xx\ny\nxx\n");
}

Test(edit, takes_5_mib_in_one_line_whatever_the_output_cap)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    CHECK_OK(sbx_sandbox_set_max_output(sandbox, 1024, &test_error));
    tool_write(sandbox, "f", test_format("%*s", 5 << 20, "old."));
    CHECK_ANSWER(tool_edit(sandbox, "f", "old", "new", 0), "1");
    CHECK_ANSWER(tool_read(sandbox, "f"), test_format("%*s", 5 << 20, "new."));
    check_on_host(sandbox, "printf %5242880s new. | cmp - f");
}

Test(edit, never_writes_a_mask_over_a_secret)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    CHECK_OK(sbx_sandbox_add_secret(sandbox, "hunter2", &test_error));
    tool_write(sandbox, "env", "A=1\nKEY=hunter2\n");
    CHECK_ANSWER(tool_edit(sandbox, "env", "1\nKEY=***", "2\nKEY=***", 0), "<no_match>");
    CHECK_CONTAINS(sbx_error_message(test_error), "secret");
    CHECK_ANSWER(tool_edit(sandbox, "env", "A=1", "A=2", 0), "1");
    check_on_host(sandbox, "printf 'A=2\\nKEY=hunter2\\n' | cmp - env");
}

struct editor {
    pthread_t thread;
    struct sbx_sandbox *sandbox;
    char letter;
    int code;
};

static void *capitalise(void *data)
{
    struct editor *editor = data;
    char capital = (char)(editor->letter - 'a' + 'A');

    editor->code = sbx_sandbox_edit(editor->sandbox, "f", &editor->letter, 1, &capital, 1, 0, NULL,
                                    NULL, NULL);
    return NULL;
}

Test(edit, loses_no_change_among_threads)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    struct editor editors[5];

    /* Large enough that the edits overlap, even in memory. */
    tool_write(sandbox, "f", test_format("abcde\n%500000s", ""));
    for (size_t i = 0; i < COUNT_OF(editors); i++) {
        editors[i] = (struct editor){.sandbox = sandbox, .letter = (char)('a' + i)};
        cr_assert_eq(pthread_create(&editors[i].thread, NULL, capitalise, &editors[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(editors); i++) {
        pthread_join(editors[i].thread, NULL);
        cr_expect_eq(editors[i].code, 0);
    }
    CHECK_ANSWER(sbx_page_content(tool_page(sandbox, "f", 0, 1), NULL), "ABCDE\n");
}
