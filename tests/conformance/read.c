#include <inttypes.h>

#include "support/file_tools.h"

SUITE(read);

static const char *window(struct sbx_sandbox *sandbox, const char *path, uint64_t offset,
                          uint64_t limit)
{
    const struct sbx_page *page = tool_page(sandbox, path, offset, limit);

    cr_assert_eq(sbx_page_truncated(page), sbx_page_next_offset(page) >= 0);
    return test_format("%s|%" PRIu64 " of %" PRIu64 ", next %" PRId64, sbx_page_content(page, NULL),
                       sbx_page_lines(page), sbx_page_total_lines(page),
                       sbx_page_next_offset(page));
}

static const char *form(struct sbx_sandbox *sandbox, const char *path)
{
    const struct sbx_page *page = tool_page(sandbox, path, 0, 0);

    return test_format("%s %s%s %" PRIu64 "|%s", sbx_page_encoding(page),
                       sbx_page_line_ending(page), sbx_page_has_bom(page) ? " bom" : "",
                       sbx_page_file_size(page), sbx_page_content(page, NULL));
}

Test(read, gives_a_window_and_tells_failures_apart)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "printf 'a\\n\\nc\\nd' >f; : >empty; mkdir d; ln -s loop loop");
    CHECK_ANSWER(window(sandbox, "f", 1, 2), "\nc\n|2 of 4, next 3");
    CHECK_ANSWER(window(sandbox, "f", 3, 1), "d|1 of 4, next -1");
    CHECK_ANSWER(window(sandbox, "f", 9, 0), "|0 of 4, next -1");
    CHECK_ANSWER(window(sandbox, "empty", 0, 0), "|0 of 0, next -1");
    CHECK_ANSWER(tool_read(sandbox, "missing"), "<file_not_found>");
    CHECK_ANSWER(tool_read(sandbox, "d"), "<is_directory>");
    CHECK_ANSWER(tool_read(sandbox, "loop"), "<invalid_path>");
    CHECK_ANSWER(tool_read(sandbox, ""), "<invalid_path>");
}

Test(read, says_how_a_file_was_saved)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "printf '\\357\\273\\277é\\r\\nb' >notepad\n"
                              "printf '\\377\\376\\351\\0\\r\\0\\n\\0' >powershell\n"
                              "printf 'caf\\351\\n' >latin1; printf 'a\\rb\\r' >mac\n"
                              "printf 'a\\r\\nb\\n' >mixed; printf 'PK\\0\\n' >zip");
    CHECK_ANSWER(form(sandbox, "notepad"), "utf-8 crlf bom 8|é\r\nb");
    CHECK_ANSWER(form(sandbox, "powershell"), "utf-16le crlf bom 8|é\r\n");
    CHECK_ANSWER(form(sandbox, "latin1"), "8-bit lf 5|caf\xe9\n");
    CHECK_ANSWER(form(sandbox, "mac"), "utf-8 cr 4|a\rb\r");
    CHECK_ANSWER(form(sandbox, "mixed"), "utf-8 mixed 5|a\r\nb\n");
    CHECK_ANSWER(form(sandbox, "zip"), "binary none 4|PK");
}

Test(read, shows_no_part_of_a_secret_in_any_window)
{
    struct sbx_sandbox *sandbox = test_sandbox();

    tool_upload_tree(sandbox, "printf 'key=top\\nmiddle\\nend;\\nlast\\n' >f\n"
                              "printf '\\376\\377\\0=\\0h\\0u\\0s\\0h' >wide");
    CHECK_OK(sbx_sandbox_add_secret(sandbox, "top\nmiddle\nend", &test_error));
    CHECK_OK(sbx_sandbox_add_secret(sandbox, "hush", &test_error));
    CHECK_ANSWER(window(sandbox, "f", 0, 0), "key=***\n\n;\nlast\n|4 of 4, next -1");
    CHECK_ANSWER(window(sandbox, "f", 1, 1), "\n|1 of 4, next 2");
    CHECK_ANSWER(tool_read(sandbox, "wide"), "=***");
}
