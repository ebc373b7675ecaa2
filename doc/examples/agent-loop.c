/* A coding agent's tool loop, tested on the fake: no engine, no container and no model.
 *
 *   cc agent-loop.c $(pkg-config --cflags --libs libsandbox-cli) -o agent-loop && ./agent-loop
 *
 * call_tool() works as it is on a sandbox from sbx_sandbox_create(). */
#include <sandbox-cli/fake.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tool_call {
    enum { RUN, GREP, READ, EDIT } tool;
    const char *argument; /* a script, a text to find, or a path */
    const char *old_text;
    const char *new_text;
};

static void run(struct sbx_sandbox *sandbox, const char *script, struct sbx_error **error)
{
    struct sbx_command *command = sbx_command_new_script(script);
    struct sbx_result *result = NULL;

    sbx_command_set_merge(command, true);
    if (sbx_sandbox_exec(sandbox, command, &result, NULL, error) == 0)
        printf("%s[%s, status %d]\n", sbx_result_stdout(result, NULL),
               sbx_outcome_name(sbx_result_outcome(result)), sbx_result_exit_code(result));
    sbx_result_free(result);
    sbx_command_free(command);
}

static void grep(struct sbx_sandbox *sandbox, const char *text, struct sbx_error **error)
{
    struct sbx_query *query = sbx_query_new(text);
    struct sbx_listing *matches = NULL;

    if (sbx_sandbox_grep(sandbox, query, &matches, NULL, error) == 0) {
        for (size_t i = 0; i < sbx_listing_count(matches); i++) {
            const struct sbx_entry *match = sbx_listing_get(matches, i);

            printf("%s:%llu:%s\n", sbx_entry_path(match), (unsigned long long)sbx_entry_line(match),
                   sbx_entry_text(match, NULL));
        }
        if (sbx_listing_truncated(matches))
            puts("[there may be more]");
    }
    sbx_listing_free(matches);
    sbx_query_free(query);
}

static void read_file(struct sbx_sandbox *sandbox, const char *path, struct sbx_error **error)
{
    struct sbx_page *page = NULL;

    if (sbx_sandbox_read(sandbox, path, 0, 200, &page, NULL, error) == 0)
        printf("%s%s", sbx_page_content(page, NULL), sbx_page_truncated(page) ? "[more]\n" : "");
    sbx_page_free(page);
}

/* Prints what goes back to the model. An error does too: it says how to do better. */
static void call_tool(struct sbx_sandbox *sandbox, const struct tool_call *call)
{
    struct sbx_error *error = NULL;

    switch (call->tool) {
    case RUN:
        run(sandbox, call->argument, &error);
        break;
    case GREP:
        grep(sandbox, call->argument, &error);
        break;
    case READ:
        read_file(sandbox, call->argument, &error);
        break;
    case EDIT:
        if (sbx_sandbox_edit(sandbox, call->argument, call->old_text, strlen(call->old_text),
                             call->new_text, strlen(call->new_text), 0, NULL, NULL, &error) == 0)
            puts("[edited]");
        break;
    }
    if (error)
        printf("[%s] %s\n", sbx_code_name(sbx_error_code(error)), sbx_error_message(error));
    sbx_error_free(error);
}

/* Stands for the project's tests, which pass once the bug is gone from the fake's file. */
static int pretend_to_test(void *fake, struct sbx_call *call)
{
    char *source = NULL;
    int passed = sbx_fake_get_file(fake, "calc.py", &source, NULL, NULL) == 0 &&
                 strstr(source, "a + b") != NULL;
    const char *output = passed ? "1 passed\n" : "FAILED: add(2, 2) is 0\n";

    free(source);
    int code = sbx_call_output(call, SBX_STDOUT, output, strlen(output));
    return code ? code : sbx_call_finish(call, SBX_EXITED, !passed, NULL);
}

int main(void)
{
    static const char source[] = "def add(a, b):\n    return a - b\n";
    /* What a model would ask for, with a mistake on the way. */
    static const struct tool_call calls[] = {
        {RUN, "pytest", NULL, NULL},         {GREP, "def add", NULL, NULL},
        {READ, "calc.py", NULL, NULL},       {EDIT, "calc.py", "a-b", "a + b"},
        {EDIT, "calc.py", "a - b", "a + b"}, {RUN, "pytest", NULL, NULL},
    };
    struct sbx_fake *fake = sbx_fake_new();
    struct sbx_sandbox *sandbox = NULL;
    struct sbx_error *error = NULL;

    sbx_fake_set_exec(fake, pretend_to_test, fake);
    int failed =
        sbx_fake_add_file(fake, "calc.py", source, strlen(source), SBX_MODE_AUTO, &error) ||
        sbx_fake_open(fake, &sandbox, &error);
    if (failed)
        fprintf(stderr, "Sandbox error: %s\n", sbx_error_message(error));
    for (size_t i = 0; !failed && i < sizeof(calls) / sizeof(*calls); i++)
        call_tool(sandbox, &calls[i]);

    /* The record lets a test check what the agent did. */
    for (size_t i = 0; i < sbx_fake_event_count(fake); i++) {
        const struct sbx_fake_event *event = sbx_fake_event_get(fake, i);

        if (sbx_fake_event_kind(event) == SBX_FAKE_PUT)
            printf("The agent changed %s\n", sbx_fake_event_path(event));
    }
    sbx_error_free(error);
    sbx_sandbox_free(sandbox);
    sbx_fake_free(fake);
    return failed;
}
