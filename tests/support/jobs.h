/* Jobs in tests. Each call must succeed, and what it returns is freed when the test ends. */
#pragma once

#include "support/support.h"

/* Longer than anything that a test waits for takes, on a busy machine. */
#define JOB_PATIENCE 60

struct sbx_command *test_script(const char *script);
struct sbx_wait *test_keep_wait(struct sbx_wait *wait);

/* These two return the job's id. */
const char *test_start_command(struct sbx_sandbox *box, const struct sbx_command *command,
                               const char *name, uint64_t max_log);
const char *test_start_job(struct sbx_sandbox *box, const char *script);

/* Waits, and checks the answer. */
const struct sbx_job *test_wait_job(struct sbx_sandbox *box, const char *id, struct sbx_wait *wait,
                                    double timeout, enum sbx_answer answer);
void test_await_line(struct sbx_sandbox *box, const char *id, const char *text);
/* Waits for the job's end, and checks how it ended. */
const struct sbx_job *test_await_end(struct sbx_sandbox *box, const char *id,
                                     enum sbx_outcome outcome, int exit_code);
const struct sbx_job *test_kill_job(struct sbx_sandbox *box, const char *id);

const struct sbx_output *test_read_job(struct sbx_sandbox *box, const char *id, int64_t offset,
                                       size_t limit, double timeout);
const char *test_job_log(struct sbx_sandbox *box, const char *id);
