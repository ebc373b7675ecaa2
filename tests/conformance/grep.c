#include "support/file_tools.h"

SUITE(grep);

/* Each file holds the one line "x". */
static const char *as_matches(const char *paths)
{
    AUTO_BUF struct buf out = {0};

    for (; *paths; paths++)
        buf_printf(&out, "%c%s", *paths, paths[1] == '|' || !paths[1] ? ":1:x" : "");
    return test_format("%s", buf_str(&out));
}

Test(grep, filters_by_the_same_rule_as_glob)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    const char *const cases[][2] = {
        {"*.c", "a.c|src.c|src/b.c|src/x/c.c"},
        {"**/*.c", "a.c|src.c|src/b.c|src/x/c.c"},
        {"src/**/*.c", "src/b.c|src/x/c.c"},
        {"/*.{c,h}", "a.c|src.c"},
        {test_format("%s/src/*", sbx_sandbox_workdir(sandbox)), "src/b.c|src/b.h"},
        {"{.*,.cache/*}", ".cache/d.c|src/.e.c"},
    };

    tool_upload_tree(sandbox,
                     "mkdir -p src/x .cache dir.c; ln -s a.c link.c; ln -s src alias\n"
                     "echo x | tee a.c src.c src/b.c src/b.h src/x/c.c .cache/d.c src/.e.c");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_ANSWER(TOOL_GLOB(sandbox, cases[i][0]), cases[i][1]);
        CHECK_ANSWER(TOOL_GREP(sandbox, "x", .glob = cases[i][0]), as_matches(cases[i][1]));
    }
    CHECK_ANSWER(TOOL_GLOB(sandbox, "x/*", .root = "alias"), "alias/x/c.c");
    CHECK_ANSWER(TOOL_GLOB(sandbox, "*.c", .max_count = 2), "a.c|src.c<limit>");
    CHECK_ANSWER(TOOL_GLOB(sandbox, "*", .root = "a.c"), "<not_directory>");
    CHECK_ANSWER(TOOL_GLOB(sandbox, "*", .root = "missing"), "<file_not_found>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .root = "link.c", .glob = "*.h"), "link.c:1:x");
}

Test(grep, is_literal_and_skips_git_and_binaries_unless_asked)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "mkdir .git; echo a.c >.git/x; printf 'a.c\\n\\0' >bin\n"
                              "printf 'abc\\r\\na.c\\r\\nÉ' >.text\n"
                              "printf '\\377\\376\\351\\0' >wide");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a.c"), ".text:2:a.c");
    CHECK_ANSWER(TOOL_GREP(sandbox, "^a.c$", .flags = SBX_QUERY_REGEX), ".text:1:abc|.text:2:a.c");
    CHECK_ANSWER(TOOL_GREP(sandbox, "é", .flags = SBX_QUERY_IGNORE_CASE), ".text:3:É|wide:1:é");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a.c", .flags = SBX_QUERY_GIT | SBX_QUERY_BINARY),
                 ".git/x:1:a.c|.text:2:a.c|bin:1:a.c");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a.c", .root = ".git"), ".git/x:1:a.c");
    CHECK_ANSWER(TOOL_GREP(sandbox, "-e"), "");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a", .root = "missing"), "<file_not_found>");
    CHECK_ANSWER(TOOL_GREP(sandbox, ""), "<invalid_argument>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a(", .flags = SBX_QUERY_REGEX), "<invalid_argument>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "a", .glob = "src/"), "<invalid_argument>");
}

Test(grep, is_truncated_only_if_a_further_match_exists)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "printf '%s\\n' 1 x 3 4 5 x 7 >a; printf '%s\\n' 1 x >b");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .max_count = 3), "a:2:x|a:6:x|b:2:x");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .max_count = 1, .context = 1), "a-1-1|a:2:x|a-3-3<limit>");
    CHECK_ANSWER(TOOL_GREP(sandbox, "x", .max_count = 2, .context = 2),
                 "a-1-1|a:2:x|a-3-3|a-4-4|a-5-5|a:6:x|a-7-7<limit>");
}

Test(grep, has_all_of_18000_matches)
{
    struct sbx_sandbox *sandbox = test_sandbox();
    AUTO_BUF struct buf expected = {0};

    tool_upload_tree(sandbox, "for f in $(seq 10 27); do seq -f 'match %g' 1000 >$f; done");
    for (int i = 0; i < 18000; i++)
        buf_printf(&expected, "|%d:%d:match %d", 10 + i / 1000, 1 + i % 1000, 1 + i % 1000);
    CHECK_ANSWER(TOOL_GREP(sandbox, "match"), expected.data + 1);
}

Test(grep, cuts_a_2_mb_line_around_its_match)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_write(sandbox, "f", test_format("%1000000s%1000000s\nneedle", "needle", ""));
    CHECK_ANSWER(TOOL_GREP(sandbox, "needle"),
                 test_format("f:1:<cut>%8192s%8192s|f:2:needle", "needle", ""));
}

Test(grep, shows_no_part_of_a_secret)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    /* In "long", the cut would fall inside the secret. */
    tool_upload_tree(sandbox, "printf 'key=top\\nmiddle\\nend;\\nlast\\n' >f\n"
                              "printf '%9000s%8189shunter2%9000s' needle '' '' >long");
    CHECK_OK(sbx_sandbox_add_secret(sandbox, "top\nmiddle\nend", &test_error));
    CHECK_OK(sbx_sandbox_add_secret(sandbox, "hunter2", &test_error));
    CHECK_ANSWER(TOOL_GREP(sandbox, "middle"), "");
    CHECK_ANSWER(TOOL_GREP(sandbox, "key=t"), "");
    CHECK_ANSWER(TOOL_GREP(sandbox, "last", .context = 3), "f-1-key=***|f-2-|f-3-;|f:4:last");
    CHECK_ANSWER(TOOL_GREP(sandbox, "KEY=***", .flags = SBX_QUERY_IGNORE_CASE), "f:1:key=***");
    CHECK_ANSWER(TOOL_GREP(sandbox, "^;|^top", .flags = SBX_QUERY_REGEX), "f:3:;");
    CHECK_ANSWER(TOOL_GREP(sandbox, "needle"),
                 test_format("long:1:<cut>%8192s%8192s", "needle", "***"));
}
