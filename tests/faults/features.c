#include "faults/features.h"

#include "sandbox/transfer/batch.h"

#define SMALL "source/below/small"

static void expect(struct trial *trial, bool holds, const char *otherwise)
{
    if (!holds && !trial->wrong)
        trial->wrong = otherwise;
}

static int enter(struct trial *trial)
{
    return sbx_sandbox_set_workdir(trial->sandbox, trial->directory, &trial->error);
}

/* ---- File tools ---- */

static int read_page(struct trial *trial)
{
    struct sbx_page *page = NULL;

    TRY(enter(trial));
    TRY(sbx_sandbox_read(trial->sandbox, SMALL, 0, 10, &page, NULL, &trial->error));
    expect(trial, strcmp(sbx_page_content(page, NULL), "small") == 0, "the page is not the file");
    sbx_page_free(page);
    return 0;
}

static int edit(struct trial *trial)
{
    size_t count = 0;

    TRY(enter(trial));
    int code =
        sbx_sandbox_edit(trial->sandbox, SMALL, "sm", 2, "t", 1, 0, &count, NULL, &trial->error);
    bool is_new = trial_holds(trial->host_source, "below/small", "tall", 4);
    expect(trial, code != 0 || (is_new && count == 1), "the edit was not made");
    expect(trial, is_new || trial_holds(trial->host_source, "below/small", "small", 5),
           "the file is neither the old one nor the new");
    return code;
}

static int expect_listing(struct trial *trial, int code, struct sbx_listing **listing, size_t count)
{
    if (code == 0)
        expect(trial,
               sbx_listing_count(*listing) == count && !sbx_listing_truncated(*listing) &&
                   !sbx_listing_skipped(*listing, 0, NULL),
               "the listing is not whole");
    sbx_listing_free(TAKE(*listing));
    return code;
}

static int list(struct trial *trial)
{
    struct sbx_listing *listing = NULL;
    struct sbx_sandbox *box = trial->sandbox;

    TRY(expect_listing(trial, sbx_sandbox_ls(box, trial->source, &listing, NULL, &trial->error),
                       &listing, 3));
    return expect_listing(
        trial, sbx_sandbox_files(box, trial->source, &listing, NULL, &trial->error), &listing, 3);
}

static int search(struct trial *trial, bool is_grep)
{
    struct sbx_query *query = sbx_query_new(is_grep ? "^s[a-m]+l{2}$" : "**/{small,big}");
    struct sbx_listing *listing = NULL;

    if (!query)
        return error_no_memory(&trial->error);
    sbx_query_set_root(query, trial->source);
    if (is_grep) {
        sbx_query_set_flags(query, SBX_QUERY_REGEX);
        sbx_query_set_glob(query, "s*");
        sbx_query_set_context(query, 1);
    }
    int code = (is_grep ? sbx_sandbox_grep : sbx_sandbox_glob)(trial->sandbox, query, &listing,
                                                               NULL, &trial->error);
    sbx_query_free(query);
    return expect_listing(trial, code, &listing, is_grep ? 1 : 2);
}

static int glob_files(struct trial *trial)
{
    return search(trial, false);
}

static int grep_files(struct trial *trial)
{
    return search(trial, true);
}

/* ---- Transfers ---- */

static int upload_secret(struct trial *trial)
{
    AUTO_BATCH struct sbx_batch *batch = sbx_batch_new();

    if (!batch)
        return error_no_memory(&trial->error);
    sbx_batch_add_path(batch, trial->target, trial->host_source, SBX_MODE_AUTO);
    sbx_batch_set_flags(batch, SBX_BATCH_SECRET);
    TRY(sbx_sandbox_upload(trial->sandbox, batch, NULL, &trial->error));
    expect(trial, trial_holds(trial->host_target, "below/small", "small", 5),
           "a file did not arrive");
    return 0;
}

static int download_by_gitignore(struct trial *trial)
{
    AUTO_BATCH struct sbx_batch *batch = sbx_batch_new();

    if (!batch)
        return error_no_memory(&trial->error);
    TRY(enter(trial));
    TRY(sbx_sandbox_write(trial->sandbox, "source/.gitignore", "*.log\n", 6, SBX_MODE_AUTO, NULL,
                          &trial->error));
    sbx_batch_add_path(batch, trial->source, trial->host_target, SBX_MODE_AUTO);
    sbx_batch_add_path(batch, SMALL, NULL, SBX_MODE_AUTO);
    sbx_batch_set_flags(batch, SBX_BATCH_GITIGNORE);
    int code = sbx_sandbox_download(trial->sandbox, batch, NULL, &trial->error);
    expect(trial, !trial_holds(trial->host_target, "private.log", "", 0),
           "an ignored file was copied");
    if (code == 0)
        expect(trial,
               trial_holds(trial->host_target, "below/small", "small", 5) &&
                   strcmp(sbx_batch_bytes(batch, 1, NULL), "small") == 0,
               "a file did not arrive");
    return code;
}

/* The host's source/ goes to target/, where a file is changed and one is deleted. */
static int bring_changes_back(struct trial *trial)
{
    AUTO_BATCH struct sbx_batch *batch = sbx_batch_new();
    struct sbx_changes *changes = NULL;
    struct sbx_sandbox *box = trial->sandbox;

    if (!batch)
        return error_no_memory(&trial->error);
    sbx_batch_add_path(batch, trial->target, trial->host_source, SBX_MODE_AUTO);
    TRY(enter(trial));
    TRY(sbx_sandbox_upload(box, batch, NULL, &trial->error));
    TRY(sbx_sandbox_write(box, "target/below/small", "tall", 4, SBX_MODE_AUTO, NULL,
                          &trial->error));
    TRY(sbx_sandbox_delete(box, "target/private.log", 0, NULL, &trial->error));
    int code = sbx_sandbox_changes(box, trial->target, trial->host_source, 0, &changes, NULL,
                                   &trial->error);
    bool is_new = trial_holds(trial->host_source, "below/small", "tall", 4);

    expect(trial, is_new || trial_holds(trial->host_source, "below/small", "small", 5),
           "a host file is neither the old one nor the new");
    expect(trial, trial_holds_big(trial->host_source), "a file that had not changed was touched");
    if (code == 0)
        expect(trial,
               is_new && sbx_changes_count(changes) == 2 &&
                   !trial_holds(trial->host_source, "private.log", "", 0),
               "the changes did not arrive");
    sbx_changes_free(changes);
    return code;
}

/* ---- Jobs ---- */

static int wait_for_job(struct trial *trial, const char *id, struct sbx_wait *wait,
                        enum sbx_answer answer)
{
    struct sbx_job *job = NULL;
    int code = wait ? sbx_sandbox_wait_job(trial->sandbox, id, wait, 60, &job, NULL, &trial->error)
                    : error_no_memory(&trial->error);

    expect(trial, code != 0 || sbx_wait_answer(wait) == answer, "a wait had the wrong answer");
    sbx_job_free(job);
    sbx_wait_free(wait);
    return code;
}

static int follow_job(struct trial *trial, const char *id)
{
    struct sbx_output *output = NULL;
    struct sbx_jobs *jobs = NULL;

    TRY(wait_for_job(trial, id, sbx_wait_new_line("^is", SBX_QUERY_REGEX, 0), SBX_ANSWER_LINE));
    TRY(wait_for_job(trial, id, sbx_wait_new_exit(), SBX_ANSWER_ENDED));
    TRY(sbx_sandbox_read_job(trial->sandbox, id, 0, 0, 0, &output, NULL, &trial->error));
    expect(trial,
           strcmp(sbx_output_bytes(output, NULL), "is ***\n") == 0 &&
               sbx_job_exit_code(sbx_output_job(output)) == 3,
           "the log or the status is not the job's");
    sbx_output_free(output);

    TRY(sbx_sandbox_list_jobs(trial->sandbox, &jobs, NULL, &trial->error));
    size_t found = 0;
    for (size_t i = 0; i < sbx_jobs_count(jobs); i++)
        found += strcmp(sbx_job_id(sbx_jobs_get(jobs, i)), id) == 0;
    expect(trial, found == 1, "the list lacks the job");
    sbx_jobs_free(jobs);
    return sbx_sandbox_remove_job(trial->sandbox, id, NULL, &trial->error);
}

static int run_job(struct trial *trial)
{
    struct sbx_command *command = sbx_command_new_script("echo >>runs; echo \"is $WORD\"; exit 3");
    struct sbx_job *job = NULL;

    if (!command)
        return error_no_memory(&trial->error);
    sbx_command_set_workdir(command, trial->directory);
    sbx_command_set_env(command, "WORD", TRIAL_SECRET);
    int code = sbx_sandbox_start_job(trial->sandbox, command, NULL, 0, &job, NULL, &trial->error);
    if (code == 0)
        code = follow_job(trial, sbx_job_id(job));
    sbx_job_free(job);
    sbx_command_free(command);
    return code;
}

static int require_tool(struct trial *trial)
{
    return sbx_sandbox_require_tool(trial->sandbox, "cat", NULL, &trial->error);
}

const struct operation feature_operations[] = {
    {"read", read_page},
    {"edit", edit},
    {"ls", list},
    {"glob", glob_files},
    {"grep", grep_files},
    {"secret upload", upload_secret},
    {"download by .gitignore", download_by_gitignore},
    {"changes", bring_changes_back},
    {"job", run_job},
    {"require a tool", require_tool},
};

/* ---- Containers ---- */

int trial_list_and_gc(struct trial *trial)
{
    const char *const labels[] = {trial->label, NULL};
    struct sbx_containers *containers = NULL;

    TRY(sbx_container_list(trial->engine, labels, &containers, NULL, &trial->error));
    expect(trial, sbx_containers_count(containers) == 1, "the list lacks the container");
    sbx_containers_free(TAKE(containers));
    int code = sbx_container_gc(trial->engine, labels, 0, &containers, NULL, &trial->error);
    expect(trial, !containers || sbx_containers_count(containers) == 0,
           "gc removed a container that is in use");
    sbx_containers_free(containers);
    return code;
}

int trial_reuse(struct trial *trial)
{
    struct sbx_spec *spec = NULL;
    struct sbx_container *container = NULL;
    int code = trial_spec(trial, &spec);

    if (code == 0)
        code = sbx_spec_set(spec, "name", trial->name, &trial->error);
    if (code == 0)
        code = sbx_container_get_or_create(trial->engine, spec, &container, NULL, &trial->error);
    expect(trial, code != 0 || strcmp(sbx_container_name(container), trial->name) == 0,
           "it gave another container");
    sbx_container_free(container);
    sbx_spec_free(spec);
    return code;
}

static int find_and_remove_snapshot(struct trial *trial)
{
    struct sbx_snapshots *snapshots = NULL;
    size_t found = 0;

    TRY(sbx_snapshot_list(trial->engine, &snapshots, NULL, &trial->error));
    for (size_t i = 0; i < sbx_snapshots_count(snapshots); i++)
        found += strcmp(sbx_snapshot_name(sbx_snapshots_get(snapshots, i)), trial->name) == 0;
    expect(trial, found == 1, "the list lacks the snapshot");
    sbx_snapshots_free(snapshots);
    return sbx_snapshot_remove(trial->engine, trial->name, NULL, &trial->error);
}

int trial_snapshot(struct trial *trial)
{
    struct sbx_snapshot *snapshot = NULL;

    /* An image that a failure leaves makes the next trial fail, since the name is in use. */
    TRY(sbx_sandbox_snapshot(trial->sandbox, trial->name, 0, &snapshot, NULL, &trial->error));
    const char *left_out = sbx_snapshot_left_out(snapshot, 0, NULL);
    expect(trial, left_out && strcmp(left_out, "/workspace/key") == 0,
           "the secret file was not left out");
    sbx_snapshot_free(snapshot);
    int code = find_and_remove_snapshot(trial);
    if (code != 0)
        expect(trial, sbx_snapshot_remove(trial->engine, trial->name, NULL, NULL) == 0,
               "a second removal failed too");
    return code;
}
