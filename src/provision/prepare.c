/* Putting the working directory and the guest into a container before it starts. */
#include <string.h>

#include "backend/guest_file.h"
#include "provision/peek.h"

#define WORKDIR_MODE 0755

static int copy_in(const struct plan *plan, const char *directory, struct buf *tar)
{
    AUTO_STRV struct strv args = {0};
    AUTO_REPLY struct engine_reply reply = {0};

    if (tar->len == 0 && !tar->failed)
        return 0;
    tar_add_end(tar);
    if (tar->failed)
        return error_no_memory(plan->op->error);
    strv_add(&args, "cp");
    strv_add_all(&args, plan->engine->dialect->copy_flags);
    strv_add(&args, "-");
    strv_printf(&args, "%s:%s", plan->id, directory);
    struct engine_call call = {.phase = "cp",
                               .args = &args,
                               .input = tar->data,
                               .input_len = tar->len,
                               .finish_first = true};
    return engine_run(plan->engine, &call, &reply, plan->op);
}

/* A directory entry sets the mode and owner of a directory that is there already. So apart from
 * the default, only one that is missing gets an entry, or one that looks as the engine makes it. */
static int workdir_needs_entry(const struct plan *plan, const char *workdir, bool *needed)
{
    struct peek peek = {0};

    *needed = false;
    if (strcmp(workdir, "/") == 0 || plan_mount_over(plan, workdir))
        return 0;
    *needed = strcmp(workdir, DEFAULT_WORKDIR) == 0;
    if (*needed || (plan->uid == 0 &&
                    (plan->engine->dialect->creates_workdir || plan_has_workdir_volume(plan))))
        return 0;
    int code = plan_peek(plan, workdir, &peek);
    buf_free(&peek.bytes);
    *needed = !peek.exists || (peek.type == TAR_DIRECTORY && !peek.has_children && peek.uid == 0 &&
                               peek.mode == WORKDIR_MODE && plan->uid != 0);
    return code;
}

static void add_workdir(const struct plan *plan, const char *path, struct buf *tar)
{
    tar_add_header(tar, &(struct tar_header){.path = path,
                                             .type = TAR_DIRECTORY,
                                             .mode = WORKDIR_MODE,
                                             .uid = plan->uid,
                                             .gid = plan->gid,
                                             .mtime = time(NULL)});
}

int plan_prepare(struct plan *plan)
{
    const char *workdir = spec_value(plan->spec, FIELD_WORKDIR);
    bool read_only = spec_is_on(plan->spec, FIELD_READ_ONLY);
    /* A volume hides what the image has, so only the default may be taken over below it. */
    bool into_volume = read_only && !(plan->engine->dialect->volume_follows_image &&
                                      strcmp(workdir, DEFAULT_WORKDIR) == 0);
    AUTO_BUF struct buf tar = {0};
    bool needed;

    if (!plan->ids_known)
        TRY(plan_resolve_user(plan));
    TRY(workdir_needs_entry(plan, workdir, &needed));
    if (needed)
        add_workdir(plan, into_volume ? "/" : workdir + 1, &tar);
    /* With a read-only root, each volume takes a copy of its own. */
    if (read_only) {
        TRY(copy_in(plan, into_volume ? workdir : "/", &tar));
        buf_truncate(&tar, 0);
    }
    if (plan->guest.len)
        guest_add_to_tar(&tar, &plan->guest, read_only);
    return copy_in(plan, read_only ? GUEST_DIRECTORY : "/", &tar);
}
