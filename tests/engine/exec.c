/* Commands: their results, streams, input and environment. */
#include <fcntl.h>

#include "support/support.h"

SUITE(exec);

#define ARGV(...) sbx_command_new_argv((const char *const[]){__VA_ARGS__, NULL})

static void check_end(const struct sbx_result *result, enum sbx_outcome outcome, int code)
{
    cr_assert_eq(sbx_result_outcome(result), outcome, "%s, not %s: %s %s",
                 sbx_outcome_name(sbx_result_outcome(result)), sbx_outcome_name(outcome),
                 sbx_result_message(result), sbx_result_stderr(result, NULL));
    cr_assert_eq(sbx_result_exit_code(result), code, "status %d, not %d",
                 sbx_result_exit_code(result), code);
}

static const struct sbx_result *script(struct sbx_sandbox *box, const char *text)
{
    return test_exec(box, sbx_command_new_script(text));
}

Test(exec, a_status_that_engines_also_use_is_the_commands_own)
{
    struct sbx_sandbox *box = test_sandbox();
    static const int statuses[] = {0, 1, 124, 125, 126, 127, 137, 255};

    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        const struct sbx_result *result =
            script(box, test_format("echo out; echo 'Error response from daemon: No such "
                                    "container: x' >&2; exit %d",
                                    statuses[i]));

        check_end(result, SBX_EXITED, statuses[i]);
        cr_assert_str_eq(sbx_result_stdout(result, NULL), "out\n");
        cr_assert_str_eq(sbx_result_stderr(result, NULL),
                         "Error response from daemon: No such container: x\n");
        cr_assert_str_empty(sbx_result_message(result));
    }
}

Test(exec, a_signal_is_told_from_an_exit)
{
    struct sbx_sandbox *box = test_sandbox();
    const struct sbx_result *killed = script(box, "kill -9 $$");

    check_end(killed, SBX_SIGNALED, 137);
    cr_assert_str_empty(sbx_result_stderr(killed, NULL));
    check_end(script(box, "kill -TERM 0"), SBX_SIGNALED, 143);
    check_end(script(box, "trap 'exit 5' TERM; kill 0; sleep 5"), SBX_EXITED, 5);
}

Test(exec, a_command_starts_with_no_signal_ignored_or_blocked_and_no_stray_descriptor)
{
    struct sbx_sandbox *box = test_sandbox();
    const char *status = sbx_result_stdout(test_exec(box, ARGV("cat", "/proc/self/status")), NULL);
    uint64_t ignored = strtoull(strstr(status, "SigIgn:") + 7, NULL, 16);

    CHECK_CONTAINS(status, "SigBlk:\t0000000000000000");
    cr_assert_eq(ignored & 0x7fffffff, 0, "%s", status);
    cr_assert_str_eq(sbx_result_stdout(test_exec(box, ARGV("ls", "/proc/self/fd")), NULL),
                     "0\n1\n2\n3\n");
}

Test(exec, a_failure_to_start_names_its_cause)
{
    struct sbx_sandbox *box = test_sandbox();
    const struct sbx_result *result = test_exec(box, ARGV("no-such-program"));

    check_end(result, SBX_NOT_STARTED, 127);
    CHECK_CONTAINS(sbx_result_message(result), "no-such-program");
    test_sh(box, "echo 'echo hi' >plain");
    check_end(test_exec(box, ARGV("./plain")), SBX_NOT_STARTED, 126);

    struct sbx_command *command = ARGV("true");
    sbx_command_set_workdir(command, "/no/such/place");
    result = test_exec(box, command);
    check_end(result, SBX_NOT_STARTED, 126);
    CHECK_CONTAINS(sbx_result_message(result), "/no/such/place");
}

Test(exec, arguments_and_variables_stay_text)
{
    static const char *const texts[] = {"", "-n a  b\t*", "'\"$(id)`id`\\n\\", "two\nlines\n\n",
                                        "\xff\x81\x01\x88 caf\xc3\xa9"};
    struct sbx_sandbox *box = test_sandbox();

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct sbx_command *command =
            ARGV("/bin/sh", "-c", "printf '[%s][%s]' \"$1\" \"$TEXT\"", "sh", texts[i]);

        sbx_command_set_env(command, "TEXT", texts[i]);
        cr_assert_str_eq(sbx_result_stdout(test_exec(box, command), NULL),
                         test_format("[%s][%s]", texts[i], texts[i]));
    }
}

Test(exec, settings_of_a_command_win_over_the_sandboxs_and_do_not_last)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command = sbx_command_new_script("echo $A $B $(pwd)");

    test_sh(box, "mkdir 'sub: dir'");
    CHECK_OK(sbx_sandbox_set_env(box, "A", "box", &test_error));
    CHECK_OK(sbx_sandbox_set_env(box, "B", "box", &test_error));
    sbx_command_set_env(command, "B", "own");
    sbx_command_set_workdir(command, "sub: dir");
    cr_assert_str_eq(sbx_result_stdout(test_exec(box, command), NULL),
                     test_format("box own %s/sub: dir\n", sbx_sandbox_workdir(box)));
    cr_assert_str_eq(test_sh(box, "echo $B $(pwd)"),
                     test_format("box %s\n", sbx_sandbox_workdir(box)));
}

Test(exec, runs_as_the_user_that_is_named)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command = sbx_command_new_script("id -u; id -g");
    struct sbx_result *result;

    sbx_command_set_user(command, "1234:567");
    sbx_command_set_workdir(command, "/");
    cr_assert_str_eq(sbx_result_stdout(test_exec(box, command), NULL), "1234\n567\n");
    cr_assert_str_eq(test_sh(box, "id -u"), "0\n");

    command = ARGV("true");
    sbx_command_set_user(command, "nobody-at-all");
    CHECK_FAILS(sbx_sandbox_exec(box, command, &result, NULL, &test_error), SBX_E_INVALID_ARGUMENT);
    CHECK_CONTAINS(sbx_error_message(test_error), "nobody-at-all");
    sbx_command_free(command);
}

Test(exec, output_keeps_every_byte_and_merged_output_its_order)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command =
        sbx_command_new_script("for i in 1 2 3 4; do echo o$i; echo e$i >&2; done");
    size_t len;
    const char *out = sbx_result_stdout(script(box, "printf '\\377\\000a\\036'"), &len);

    cr_assert_eq(len, 4);
    cr_assert_arr_eq(out, "\377\000a\036", 4);
    sbx_command_set_merge(command, true);
    const struct sbx_result *result = test_exec(box, command);
    cr_assert_str_eq(sbx_result_stdout(result, NULL), "o1\ne1\no2\ne2\no3\ne3\no4\ne4\n");
    cr_assert_str_empty(sbx_result_stderr(result, NULL));
}

Test(exec, only_output_over_the_cap_is_truncated)
{
    struct sbx_sandbox *box = test_sandbox();

    CHECK_OK(sbx_sandbox_set_max_output(box, 100, &test_error));
    for (int size = 99; size <= 101; size++) {
        const struct sbx_result *result =
            script(box, test_format("head -c %d /dev/zero; exit 3", size));
        size_t len;

        check_end(result, SBX_EXITED, 3);
        sbx_result_stdout(result, &len);
        cr_assert_eq(len, size == 99 ? 99u : 100u);
        cr_assert_eq(sbx_result_truncated(result), size == 101);
        cr_assert_eq(sbx_result_dropped(result, SBX_STDOUT), size == 101);
    }
}

Test(exec, huge_output_keeps_its_start_and_its_end)
{
    const struct sbx_result *result =
        script(test_sandbox(), "echo START; dd if=/dev/zero bs=1000000 count=300 2>/dev/null; "
                               "echo FAILED; exit 1");
    size_t len;
    const char *out = sbx_result_stdout(result, &len);

    check_end(result, SBX_EXITED, 1);
    cr_assert_leq(len, 65536);
    cr_assert_arr_eq(out, "START\n", 6);
    cr_assert_str_eq(out + len - 7, "FAILED\n");
    cr_assert_gt(sbx_result_dropped(result, SBX_STDOUT), 300000013 - 65536);
}

Test(exec, a_background_child_lives_on_and_stdin_is_empty)
{
    struct sbx_sandbox *box = test_sandbox();
    const char *pid = test_sh(box, "sleep 300 & printf $!");

    cr_assert_str_empty(test_sh(box, "cat"));
    cr_assert_str_eq(test_sh(box, "cut -d' ' -f3 /proc/%s/stat | tr R S; kill %s", pid, pid),
                     "S\n");
}

Test(exec, takes_a_long_script)
{
    AUTO_BUF struct buf text = {0};

    buf_add_str(&text, "n=0\n");
    for (int i = 0; i < 5000; i++)
        buf_add_str(&text, "n=$((n + 1)) # 'caf\xc3\xa9' \"$x\" \\ padding padding\n");
    buf_add_str(&text, "echo $n $#; cat");
    cr_assert_gt(text.len, 200000);
    struct sbx_command *command = sbx_command_new_script(text.data);
    sbx_command_set_input(command, "input", 5);
    cr_assert_str_eq(sbx_result_stdout(test_exec(test_sandbox(), command), NULL), "5000 0\ninput");
}

Test(exec, takes_large_input_from_a_descriptor_and_input_that_is_never_read)
{
    struct sbx_sandbox *box = test_sandbox();
    const char *sum = test_host("head -c 52428800 /dev/urandom >in; md5sum <in").out;
    AUTO_CLOSE int fd = open(test_format("%s/in", test_directory()), O_RDONLY);
    struct sbx_command *command = ARGV("md5sum");

    sbx_command_set_input_fd(command, fd);
    cr_assert_str_eq(sbx_result_stdout(test_exec(box, command), NULL), sum);

    lseek(fd, 0, SEEK_SET);
    command = sbx_command_new_script("exit 4");
    sbx_command_set_input_fd(command, fd);
    check_end(test_exec(box, command), SBX_EXITED, 4);
    cr_assert_str_eq(test_sh(box, "echo next"), "next\n");
}

static bool answer_prompt(void *data, enum sbx_stream stream, const char *bytes, size_t len)
{
    static const char *const answers[] = {"\x10", "\x11", "\n"};
    int *fd = data;

    (void)stream, (void)bytes, (void)len;
    for (size_t i = 0; *fd >= 0 && i < COUNT_OF(answers); i++)
        cr_assert_eq(write(*fd, answers[i], 1), 1);
    close_fd(fd);
    return true;
}

Test(exec, streams_in_both_directions_while_the_command_runs)
{
    struct sbx_command *command = sbx_command_new_script("echo ready >&2; od -An -tx1");
    int fds[2];

    cr_assert_eq(pipe2(fds, O_CLOEXEC), 0);
    sbx_command_set_input_fd(command, fds[0]);
    sbx_command_set_output(command, answer_prompt, &fds[1]);
    cr_assert_str_eq(sbx_result_stdout(test_exec(test_sandbox(), command), NULL), " 10 11 0a\n");
    close(fds[0]);
}

static bool gather(void *data, enum sbx_stream stream, const char *bytes, size_t len)
{
    if (stream == SBX_STDOUT)
        buf_add(data, bytes, len);
    return true;
}

Test(exec, no_fragment_of_a_secret_shows)
{
    static const char json[] = "{\n  \"key\": \"abc\"\n}";
    struct sbx_sandbox *box = test_sandbox();
    AUTO_BUF struct buf streamed = {0};
    struct sbx_command *command =
        sbx_command_new_script("printf 'a hunter'; sleep 0.2; printf '2-secret b\\n'; echo \"$J\" "
                               ">&2; printf '{\\n}\\n' >&2");

    CHECK_OK(sbx_sandbox_add_secret(box, "hunter2-secret", &test_error));
    CHECK_OK(sbx_sandbox_add_secret(box, json, &test_error));
    CHECK_OK(sbx_sandbox_add_secret(box, "", &test_error));
    sbx_command_set_env(command, "J", json);
    sbx_command_set_output(command, gather, &streamed);
    const struct sbx_result *result = test_exec(box, command);
    cr_assert_str_eq(buf_str(&streamed), "a *** b\n");
    cr_assert_str_eq(sbx_result_stdout(result, NULL), "a *** b\n");
    cr_assert_str_eq(sbx_result_stderr(result, NULL), "***\n{\n}\n");

    command = sbx_command_new_script("printf 1234hunter2-secret-----------hunter2-secret5678");
    sbx_command_set_max_output(command, 16);
    cr_assert_str_eq(sbx_result_stdout(test_exec(box, command), NULL), "1234***--***5678");
    cr_assert_null(strstr(sbx_result_message(test_exec(box, ARGV("hunter2-secret"))), "hunter"));
}

Test(exec, a_required_tool_is_found_or_named)
{
    struct sbx_sandbox *box = test_sandbox();

    CHECK_OK(sbx_sandbox_require_tool(box, "sleep", NULL, &test_error));
    CHECK_FAILS(sbx_sandbox_require_tool(box, "cobol", NULL, &test_error), SBX_E_MISSING_TOOL);
    cr_assert_str_eq(sbx_error_detail(test_error, "tool"), "cobol");
    CHECK_FAILS(sbx_sandbox_require_tool(box, "/tmp", NULL, &test_error), SBX_E_MISSING_TOOL);
}
