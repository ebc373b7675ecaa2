#include <inttypes.h>

#include "cli/render.h"
#include "mcp/tools.h"

static void describe_execute(struct buf *out, const struct limits *limits)
{
    buf_printf(
        out,
        "Run a script with /bin/sh in the sandbox. Each call starts a new shell: files stay, "
        "but variables and the current directory do not. The script and its children are "
        "stopped after %g s, unless timeout says otherwise (at most %g s). Of stdout and of "
        "stderr, %zu bytes each come back: the head and the tail. Secrets show as ***. %s",
        limits->timeout, limits->max_timeout, limits->max_output, limits->container);
}

static void show_result(struct tool_call *call, const struct sbx_result *result)
{
    enum sbx_outcome outcome = sbx_result_outcome(result);
    size_t len;
    const char *bytes = sbx_result_stdout(result, &len);

    buf_add(&call->text, bytes, len);
    bytes = sbx_result_stderr(result, &len);
    if (len > 0)
        call_remark(call, "stderr");
    buf_add(&call->text, bytes, len);
    if (sbx_result_truncated(result))
        call_remark(call,
                    "Truncated: %" PRIu64 " bytes were dropped. Send the output to a file to read "
                    "or grep all of it.",
                    sbx_result_dropped(result, SBX_STDOUT) +
                        sbx_result_dropped(result, SBX_STDERR));
    if (outcome != SBX_EXITED)
        call_remark(call, "%s: %s", sbx_outcome_name(outcome), sbx_result_message(result));
    call_remark(call, "exit code %d", sbx_result_exit_code(result));
    call->went_wrong = outcome != SBX_EXITED && outcome != SBX_SIGNALED;
    render_result(&call->structured, result, sbx_sandbox_backend(call->sandbox));
}

int call_timeout(struct tool_call *call, double fallback, double *timeout)
{
    *timeout = call_number(call, "timeout", fallback);
    if (*timeout > 0 && *timeout <= call->limits->max_timeout)
        return 0;
    return error_set(&call->error, SBX_E_INVALID_ARGUMENT,
                     "timeout is in seconds, and must be above 0 and at most %g",
                     call->limits->max_timeout);
}

int call_command(struct tool_call *call, double usual_timeout, struct sbx_command **command)
{
    double timeout;
    const char *script;
    const char *workdir;

    TRY(call_timeout(call, usual_timeout, &timeout));
    TRY(call_string(call, "command", &script));
    TRY(call_string(call, "workdir", &workdir));
    *command = sbx_command_new_script(script);
    if (!*command)
        return error_no_memory(&call->error);
    sbx_command_set_timeout(*command, timeout);
    if (workdir && *workdir)
        sbx_command_set_workdir(*command, workdir);
    return 0;
}

static int run_execute(struct tool_call *call)
{
    AUTO_BUF struct buf input = {0};
    OWNED(sbx_command) *command = NULL;
    OWNED(sbx_result) *result = NULL;

    TRY(call_command(call, call->limits->timeout, &command));
    TRY(call_content(call, "stdin", &input));
    sbx_command_set_max_output(command, call->limits->max_output);
    if (input.len > 0)
        sbx_command_set_input(command, input.data, input.len);
    TRY(sbx_sandbox_exec(call->sandbox, command, &result, call->cancel, &call->error));
    show_result(call, result);
    return 0;
}

const struct tool mcp_execute = {
    .name = "execute",
    .title = "Run a command",
    .hints = TOOL_OPEN_WORLD,
    .input =
        (const struct member[]){
            {"command", MEMBER_STRING, MEMBER_REQUIRED, "The script.", NULL},
            {"timeout", MEMBER_NUMBER, MEMBER_OPTIONAL, "In seconds.", NULL},
            {"workdir", MEMBER_STRING, MEMBER_OPTIONAL, "The directory to start in.", NULL},
            {"stdin", MEMBER_CONTENT, MEMBER_OPTIONAL, "The script's input. Default: none.", NULL},
            {0},
        },
    .output =
        (const struct member[]){
            {"outcome", MEMBER_STRING, MEMBER_REQUIRED,
             "exited, signaled, timed_out, oom_killed, cancelled, not_started or unknown.", NULL},
            {.name = "exit_code", .type = MEMBER_INTEGER},
            {.name = "stdout", .type = MEMBER_STRING},
            {.name = "stderr", .type = MEMBER_STRING},
            {.name = "truncated", .type = MEMBER_BOOL},
            {.name = "stdout_dropped", .type = MEMBER_COUNT},
            {.name = "stderr_dropped", .type = MEMBER_COUNT},
            {"message", MEMBER_STRING, MEMBER_REQUIRED, "Why it did not simply exit.", NULL},
            {"duration", MEMBER_NUMBER, MEMBER_REQUIRED, "In seconds.", NULL},
            {.name = "backend", .type = MEMBER_STRING},
            {0},
        },
    .describe = describe_execute,
    .run = run_execute,
};
