#include "support/jobs.h"

#include <signal.h>

SUITE(jobs);

#define UNTIL_GO "until [ -e go ]; do sleep 0.05; done"

static void check_output(const struct sbx_output *output, const char *bytes, uint64_t dropped,
                         uint64_t next)
{
    cr_assert_str_eq(sbx_output_bytes(output, NULL), bytes);
    cr_assert_eq(sbx_output_dropped(output), dropped);
    cr_assert_eq(sbx_output_next_offset(output), next);
}

static void check_all_dead(struct sbx_sandbox *box, const char *count)
{
    cr_assert_str_eq(
        test_sh(box, "wc -l <pids; for p in $(cat pids); do ! [ -e /proc/$p ] || echo $p; done"),
        count);
}

Test(jobs, a_job_gets_its_context_and_reports_its_output_and_status)
{
    static const char script[] = "cat; echo $A >&2; pwd; " UNTIL_GO "; printf last; exit 3";
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command = test_script(script);
    const char *start = test_format("in\nb c\n%s/sub\n", sbx_sandbox_workdir(box));

    test_sh(box, "mkdir sub");
    sbx_command_set_input(command, "in\n", 3);
    sbx_command_set_env(command, "A", "b c");
    sbx_command_set_workdir(command, "sub");
    const char *id = test_start_command(box, command, NULL, 0);
    test_await_line(box, id, "/sub");
    const struct sbx_job *job =
        test_wait_job(box, id, sbx_wait_new_exit(), 0.2, SBX_ANSWER_TIMED_OUT);
    cr_assert(sbx_job_running(job));
    cr_assert_eq(sbx_job_exit_code(job), -1);
    cr_assert_str_eq(sbx_job_command(job), script);
    cr_assert_eq(sbx_job_log_size(job), strlen(start));

    cr_assert_str_eq(test_sh(box, "find . -type f; touch sub/go"), "");
    check_output(test_read_job(box, id, (int64_t)strlen(start), 0, JOB_PATIENCE), "last", 0,
                 strlen(start) + 4);
    job = test_await_end(box, id, SBX_EXITED, 3);
    cr_assert_str_empty(sbx_job_message(job));
    cr_assert(sbx_job_started(job) > 1e9 && sbx_job_ended(job) > sbx_job_started(job));
    cr_assert_str_eq(test_job_log(box, id), test_format("%slast", start));
}

Test(jobs, a_log_keeps_its_last_bytes_and_counts_the_rest)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_output *output;
    const char *id = test_start_command(
        box, test_script("head -c 3000003 /dev/zero; echo 0123456789abcdef"), NULL, 12);

    test_await_end(box, id, SBX_EXITED, 0);
    check_output(test_read_job(box, id, 5, 0, 0), "56789abcdef\n", 3000003, 3000020);
    check_output(test_read_job(box, id, -7, 2, 0), "ab", 0, 3000015);
    check_output(test_read_job(box, id, 3000020, 0, JOB_PATIENCE), "", 0, 3000020);
    CHECK_FAILS(sbx_sandbox_read_job(box, id, 3000021, 0, 0, &output, NULL, &test_error),
                SBX_E_INVALID_ARGUMENT);
    struct sbx_wait *wait = sbx_wait_new_line("012", 0, 0);
    test_wait_job(box, id, wait, 0, SBX_ANSWER_ENDED);
    cr_assert_eq(sbx_wait_dropped(wait), 3000008);
}

Test(jobs, a_wait_finds_a_line_from_its_offset_on)
{
    struct sbx_sandbox *box = test_sandbox();
    const char *id = test_start_job(box, "echo Port 1; seq 500000; echo port 22; printf 'port 3'; "
                                         "touch written; " UNTIL_GO "; printf 33");
    struct sbx_wait *wait =
        sbx_wait_new_line("^PORT [0-9]+$", SBX_QUERY_REGEX | SBX_QUERY_IGNORE_CASE, 7);

    test_sh(box, "until [ -e written ]; do sleep 0.05; done");
    test_wait_job(box, id, wait, JOB_PATIENCE, SBX_ANSWER_LINE);
    cr_assert_str_eq(sbx_wait_line(wait, NULL), "port 22");
    test_wait_job(box, id, sbx_wait_new_line("port 3", 0, 3000000), 0.2, SBX_ANSWER_TIMED_OUT);
    test_sh(box, "touch go");
    wait = sbx_wait_new_line("port 3", 0, 3000000);
    test_wait_job(box, id, wait, JOB_PATIENCE, SBX_ANSWER_LINE);
    cr_assert_str_eq(sbx_wait_line(wait, NULL), "port 333");
}

Test(jobs, a_signal_and_a_kill_reach_the_whole_tree)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_job *job;
    const char *id = test_start_job(
        box, "trap '' TERM; trap : USR1; echo $$ >pids; (setsid sh -c 'echo $$ >>pids; trap \"echo "
             "heard\" USR1; echo up; while :; do sleep 1; done' &); while :; do sleep 1; done");

    test_await_line(box, id, "up");
    CHECK_OK(sbx_sandbox_signal_job(box, id, SIGUSR1, &job, NULL, &test_error));
    sbx_job_free(job);
    test_await_line(box, id, "heard");
    const struct sbx_job *killed = test_kill_job(box, id);
    cr_assert_eq(sbx_job_outcome(killed), SBX_SIGNALED);
    cr_assert_eq(sbx_job_exit_code(killed), 137);
    check_all_dead(box, "2\n");
    cr_assert_eq(sbx_job_exit_code(test_kill_job(box, id)), 137);
}

Test(jobs, a_job_that_ends_or_times_out_leaves_nothing_running)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command = test_script("sleep 60 & echo $! >>pids; wait");

    sbx_command_set_timeout(command, 1);
    const char *slow = test_start_command(box, command, NULL, 0);
    const char *quick = test_start_job(box, "sleep 60 & echo $! >>pids; exit 4");
    CHECK_CONTAINS(sbx_job_message(test_await_end(box, quick, SBX_EXITED, 4)), "were stopped");
    test_await_end(box, slow, SBX_TIMED_OUT, 124);
    check_all_dead(box, "2\n");
}

Test(jobs, a_job_that_ended_in_time_has_not_timed_out_when_its_supervisor_is_late)
{
    struct sbx_sandbox *box = test_sandbox();
    const struct sbx_job *job;
    int tries = 0;

    /* A busy machine may really run out of time. */
    do {
        struct sbx_command *command = test_script("kill -STOP $PPID; exit 3");

        sbx_command_set_timeout(command, 0.2);
        job = test_wait_job(box, test_start_command(box, command, NULL, 0), sbx_wait_new_exit(),
                            JOB_PATIENCE, SBX_ANSWER_ENDED);
    } while (sbx_job_outcome(job) == SBX_TIMED_OUT && ++tries < 10);
    cr_assert_eq(sbx_job_outcome(job), SBX_EXITED);
    cr_assert_eq(sbx_job_exit_code(job), 3);
}

Test(jobs, a_job_whose_supervisor_was_killed_is_not_running)
{
    struct sbx_sandbox *box = test_sandbox();
    const char *id = test_start_job(box, "echo $PPID $$ >pids; echo up; exec sleep 60");

    test_await_line(box, id, "up");
    test_sh(box, "read supervisor _ <pids; kill -9 $supervisor");
    CHECK_CONTAINS(sbx_job_message(test_await_end(box, id, SBX_UNKNOWN, 125)), "may live on");
    cr_assert_eq(sbx_job_outcome(test_kill_job(box, id)), SBX_UNKNOWN);
    test_sh(box, "read _ job <pids; kill $job");
}

Test(jobs, a_job_that_cannot_start_is_an_error)
{
    struct sbx_sandbox *box = test_sandbox();
    struct sbx_command *command = sbx_command_new_argv((const char *[]){"./tool", NULL});
    struct sbx_job *job;

    CHECK_FAILS(sbx_sandbox_start_job(box, command, NULL, 0, &job, NULL, &test_error),
                SBX_E_MISSING_TOOL);
    cr_assert_str_eq(sbx_error_detail(test_error, "tool"), "./tool");
    test_sh(box, "touch tool");
    CHECK_FAILS(sbx_sandbox_start_job(box, command, NULL, 0, &job, NULL, &test_error),
                SBX_E_PERMISSION_DENIED);
    sbx_command_set_workdir(command, "nowhere");
    CHECK_FAILS(sbx_sandbox_start_job(box, command, NULL, 0, &job, NULL, &test_error),
                SBX_E_FILE_NOT_FOUND);
    CHECK_CONTAINS(sbx_error_message(test_error), "/nowhere");
    cr_assert_null(job);
    sbx_command_free(command);
}

Test(jobs, no_part_of_a_secret_shows_whenever_it_was_registered)
{
    struct sbx_sandbox *box = test_sandbox();

    CHECK_OK(sbx_sandbox_add_secret(box, "early-word", &test_error));
    const char *id = test_start_job(box, "printf early-; sleep 0.1; printf 'word late-word\\nx "
                                         "late-'; " UNTIL_GO "; echo word; : early-word");
    test_await_line(box, id, "late-word");
    CHECK_OK(sbx_sandbox_add_secret(box, "late-word", &test_error));
    /* The supervisor wrote "*** late-word\nx late-". */
    check_output(test_read_job(box, id, 0, 0, 0), "*** ***\nx ", 0, 16);
    check_output(test_read_job(box, id, 16, 0, 0.2), "", 0, 16);
    check_output(test_read_job(box, id, 7, 1, 0), "***", 0, 13);
    test_sh(box, "touch go");
    check_output(test_read_job(box, id, 16, 0, JOB_PATIENCE), "***\n", 0, 26);
    const struct sbx_job *job =
        test_wait_job(box, id, sbx_wait_new_line("word", 0, 0), JOB_PATIENCE, SBX_ANSWER_ENDED);
    CHECK_CONTAINS(sbx_job_command(job), "'word ***\\nx");
    CHECK_CONTAINS(sbx_job_command(job), "; : ***");
}
