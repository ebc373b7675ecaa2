#include "support/jobs.h"

static void free_command(void *command)
{
    sbx_command_free(command);
}

static void free_wait(void *wait)
{
    sbx_wait_free(wait);
}

static void free_job(void *job)
{
    sbx_job_free(job);
}

static void free_output(void *output)
{
    sbx_output_free(output);
}

struct sbx_command *test_script(const char *script)
{
    struct sbx_command *command = sbx_command_new_script(script);

    test_defer(free_command, command);
    return command;
}

struct sbx_wait *test_keep_wait(struct sbx_wait *wait)
{
    test_defer(free_wait, wait);
    return wait;
}

const char *test_start_command(struct sbx_sandbox *box, const struct sbx_command *command,
                               const char *name, uint64_t max_log)
{
    struct sbx_job *job;

    CHECK_OK(sbx_sandbox_start_job(box, command, name, max_log, &job, NULL, &test_error));
    test_defer(free_job, job);
    return sbx_job_id(job);
}

const char *test_start_job(struct sbx_sandbox *box, const char *script)
{
    return test_start_command(box, test_script(script), NULL, 0);
}

const struct sbx_job *test_wait_job(struct sbx_sandbox *box, const char *id, struct sbx_wait *wait,
                                    double timeout, enum sbx_answer answer)
{
    struct sbx_job *job;

    CHECK_OK(sbx_sandbox_wait_job(box, id, test_keep_wait(wait), timeout, &job, NULL, &test_error));
    test_defer(free_job, job);
    if (sbx_wait_answer(wait) != answer)
        cr_assert_fail("%s, not %s, for a job that wrote: %.500s",
                       sbx_answer_name(sbx_wait_answer(wait)), sbx_answer_name(answer),
                       test_job_log(box, id));
    return job;
}

void test_await_line(struct sbx_sandbox *box, const char *id, const char *text)
{
    test_wait_job(box, id, sbx_wait_new_line(text, 0, 0), JOB_PATIENCE, SBX_ANSWER_LINE);
}

const struct sbx_job *test_await_end(struct sbx_sandbox *box, const char *id,
                                     enum sbx_outcome outcome, int exit_code)
{
    const struct sbx_job *job =
        test_wait_job(box, id, sbx_wait_new_exit(), JOB_PATIENCE, SBX_ANSWER_ENDED);

    cr_assert_not(sbx_job_running(job));
    cr_assert_str_eq(sbx_outcome_name(sbx_job_outcome(job)), sbx_outcome_name(outcome));
    cr_assert_eq(sbx_job_exit_code(job), exit_code, "the status is %d", sbx_job_exit_code(job));
    return job;
}

const struct sbx_job *test_kill_job(struct sbx_sandbox *box, const char *id)
{
    struct sbx_job *job;

    CHECK_OK(sbx_sandbox_kill_job(box, id, &job, NULL, &test_error));
    test_defer(free_job, job);
    cr_assert_not(sbx_job_running(job));
    return job;
}

const struct sbx_output *test_read_job(struct sbx_sandbox *box, const char *id, int64_t offset,
                                       size_t limit, double timeout)
{
    struct sbx_output *output;

    CHECK_OK(sbx_sandbox_read_job(box, id, offset, limit, timeout, &output, NULL, &test_error));
    test_defer(free_output, output);
    return output;
}

const char *test_job_log(struct sbx_sandbox *box, const char *id)
{
    return sbx_output_bytes(test_read_job(box, id, 0, 0, 0), NULL);
}
