/* read, write and edit. */
#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "cli/render.h"
#include "mcp/tools.h"

#define DEFAULT_LINES 2000
#define PATH_ARGUMENT                                                                              \
    {                                                                                              \
        "path", MEMBER_STRING, MEMBER_REQUIRED, "Absolute, or from the working directory.", NULL   \
    }

static void describe_read(struct buf *out, const struct limits *limits)
{
    buf_printf(out,
               "Read lines of a text file in the sandbox, exactly as they are. One call returns at "
               "most %zu bytes, and then says at which offset to go on. Secrets show as ***.",
               limits->max_result);
}

/* Keeps the whole lines that fit in size bytes, or else the start of the first. */
static void shrink_window(struct window *window, size_t size)
{
    const char *last = memrchr(window->content, '\n', size);

    window->len =
        last ? (size_t)(last + 1 - window->content) : utf8_whole_prefix(window->content, size);
    window->line_cut = !last;
    window->truncated = true;
    window->lines = !last;
    for (size_t i = 0; i < window->len; i++)
        window->lines += window->content[i] == '\n';
    uint64_t next = window->offset + window->lines;
    window->next_offset = next < sbx_page_total_lines(window->page) ? (int64_t)next : -1;
}

static void remark_on_window(struct tool_call *call, const struct window *window)
{
    uint64_t total = sbx_page_total_lines(window->page);
    const char *encoding = sbx_page_encoding(window->page);

    if (window->lines == 0)
        call_remark(call, "Nothing to show: the file has %" PRIu64 " lines.", total);
    if (strcmp(encoding, "8-bit") == 0)
        call_remark(call, "The file is not UTF-8. Bytes that are not valid show as U+FFFD.");
    if (window->line_cut)
        call_remark(call, "Truncated inside line %" PRIu64 ". Use execute to see the rest of it.",
                    window->offset + window->lines);
    if (window->next_offset >= 0)
        call_remark(call,
                    "Truncated: the file has %" PRIu64 " lines. Go on with offset %" PRId64 ".",
                    total, window->next_offset);
}

static int run_read(struct tool_call *call)
{
    uint64_t offset = (uint64_t)call_number(call, "offset", 0);
    uint64_t limit = (uint64_t)call_number(call, "limit", DEFAULT_LINES);
    OWNED(sbx_page) *page = NULL;
    AUTO_FREE char *clean = NULL;
    const char *path;

    TRY(call_string(call, "path", &path));
    TRY(call_resolve(call, path, &clean));
    TRY(sbx_sandbox_read(call->sandbox, path, offset, limit, &page, call->cancel, &call->error));
    if (page_is_binary(page))
        return error_set(&call->error, SBX_E_ENCODING,
                         "\"%s\" is a binary file of %" PRIu64 " bytes. Use execute to look at it.",
                         clean, sbx_page_file_size(page));

    struct window window = window_of_page(page, clean, offset);
    if (window.len > call->limits->max_result)
        shrink_window(&window, call->limits->max_result);
    buf_add(&call->text, window.content, window.len);
    remark_on_window(call, &window);
    render_window(&call->structured, &window);
    return 0;
}

const struct tool mcp_read = {
    .name = "read",
    .title = "Read a file",
    .hints = TOOL_READ_ONLY,
    .input =
        (const struct member[]){
            PATH_ARGUMENT,
            {"offset", MEMBER_COUNT, MEMBER_OPTIONAL, "How many lines to skip. Default: 0.", NULL},
            {"limit", MEMBER_COUNT, MEMBER_OPTIONAL, "The most lines. Default: 2000.", NULL},
            {0},
        },
    .output =
        (const struct member[]){
            {.name = "content", .type = MEMBER_STRING},
            {.name = "truncated", .type = MEMBER_BOOL},
            {.name = "path", .type = MEMBER_STRING},
            {.name = "offset", .type = MEMBER_COUNT},
            {.name = "lines", .type = MEMBER_COUNT},
            {.name = "total_lines", .type = MEMBER_COUNT},
            {"next_offset", MEMBER_COUNT, MEMBER_OR_NULL, "null at the end of the file.", NULL},
            {"line_cut", MEMBER_BOOL, MEMBER_REQUIRED, "The content stops inside a line.", NULL},
            {.name = "encoding", .type = MEMBER_STRING},
            {.name = "line_ending", .type = MEMBER_STRING},
            {.name = "bom", .type = MEMBER_BOOL},
            {.name = "binary", .type = MEMBER_BOOL},
            {.name = "size", .type = MEMBER_COUNT},
            {0},
        },
    .describe = describe_read,
    .run = run_read,
};

static void describe_write(struct buf *out, const struct limits *limits)
{
    (void)limits;
    buf_printf(out,
               "Create or replace a file in the sandbox, whole or not at all. Parent directories "
               "are made, and a file that is there keeps its mode. A request can hold %d MiB.",
               MESSAGE_LIMIT_MIB);
}

static int run_write(struct tool_call *call)
{
    AUTO_BUF struct buf content = {0};
    AUTO_FREE char *clean = NULL;
    const char *path;

    TRY(call_string(call, "path", &path));
    TRY(call_resolve(call, path, &clean));
    TRY(call_content(call, "content", &content));
    TRY(sbx_sandbox_write(call->sandbox, path, buf_str(&content), content.len, SBX_MODE_AUTO,
                          call->cancel, &call->error));
    buf_printf(&call->text, "Wrote %zu bytes to %s", content.len, clean);
    json_add_string(&call->structured, "path", clean);
    json_add_integer(&call->structured, "bytes", (int64_t)content.len);
    return 0;
}

const struct tool mcp_write = {
    .name = "write",
    .title = "Write a file",
    .hints = TOOL_IDEMPOTENT,
    .input =
        (const struct member[]){
            PATH_ARGUMENT,
            {"content", MEMBER_CONTENT, MEMBER_REQUIRED, "All of the file's text.", NULL},
            {0},
        },
    .output =
        (const struct member[]){
            {.name = "path", .type = MEMBER_STRING},
            {.name = "bytes", .type = MEMBER_COUNT},
            {0},
        },
    .describe = describe_write,
    .run = run_write,
};

static void describe_edit(struct buf *out, const struct limits *limits)
{
    (void)limits;
    buf_add_str(out, "Replace literal text in a file in the sandbox, and keep every other byte. "
                     "old_string must occur exactly once, unless replace_all is set. Line endings "
                     "are adapted to the file's. A *** that stands for a secret matches nothing.");
}

static int run_edit(struct tool_call *call)
{
    AUTO_BUF struct buf old = {0};
    AUTO_BUF struct buf new = {0};
    AUTO_FREE char *clean = NULL;
    const char *path;
    size_t count = 0;

    TRY(call_string(call, "path", &path));
    TRY(call_resolve(call, path, &clean));
    TRY(call_content(call, "old_string", &old));
    TRY(call_content(call, "new_string", &new));
    TRY(sbx_sandbox_edit(call->sandbox, path, buf_str(&old), old.len, buf_str(&new), new.len,
                         call_flag(call, "replace_all", SBX_EDIT_ALL), &count, call->cancel,
                         &call->error));
    render_edit(&call->structured, &call->text, clean, count);
    return 0;
}

const struct tool mcp_edit = {
    .name = "edit",
    .title = "Edit a file",
    .input =
        (const struct member[]){
            PATH_ARGUMENT,
            {"old_string", MEMBER_CONTENT, MEMBER_REQUIRED, "The exact text to find.", NULL},
            {"new_string", MEMBER_CONTENT, MEMBER_REQUIRED, "What to put in its place.", NULL},
            {"replace_all", MEMBER_BOOL, MEMBER_OPTIONAL, "Replace every occurrence.", NULL},
            {0},
        },
    .output =
        (const struct member[]){
            {.name = "path", .type = MEMBER_STRING},
            {.name = "replacements", .type = MEMBER_COUNT},
            {0},
        },
    .describe = describe_edit,
    .run = run_edit,
};
