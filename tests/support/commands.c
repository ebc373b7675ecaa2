/* Running commands in a sandbox. */
#include "support/support.h"

static void free_result(void *result)
{
    sbx_result_free(result);
}

const struct sbx_result *test_exec(struct sbx_sandbox *sandbox, struct sbx_command *command)
{
    AUTO_ERROR struct sbx_error *error = NULL;
    struct sbx_result *result = NULL;

    int code = sbx_sandbox_exec(sandbox, command, &result, NULL, &error);
    sbx_command_free(command);
    cr_assert_eq(code, 0, "exec gave %s: %s", sbx_code_name(code), sbx_error_message(error));
    test_defer(free_result, result);
    return result;
}

const char *test_sh(struct sbx_sandbox *sandbox, const char *format, ...)
{
    AUTO_BUF struct buf script = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&script, format, args);
    va_end(args);
    cr_assert_not(script.failed);
    const struct sbx_result *result = test_exec(sandbox, sbx_command_new_script(buf_str(&script)));
    cr_assert(sbx_result_outcome(result) == SBX_EXITED && sbx_result_exit_code(result) == 0,
              "`%s` gave %d: %s%s", buf_str(&script), sbx_result_exit_code(result),
              sbx_result_stderr(result, NULL), sbx_result_message(result));
    cr_assert_not(sbx_result_truncated(result), "the output of `%s` was cut", buf_str(&script));
    return sbx_result_stdout(result, NULL);
}
