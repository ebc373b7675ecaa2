#include "lifecycle/provisioning.h"
#include "support/cli.h"

SUITE(snapshots);

/* Returns a script that sets $S and $I to a snapshot's name and image, which the test's end
 * removes. */
static const char *reserve(void)
{
    const char *name = test_name();
    const char *image = test_format("localhost/sandbox-cli-snapshot:%s", name);

    remove_image_at_end(image);
    return test_format("set -e; S=%s I=%s", name, image);
}

Test(snapshots, a_fork_has_the_files_and_settings_but_no_secret)
{
    const char *base = derive_image("--change 'ENV A=x' --change 'WORKDIR /tmp'");
    const char *names = reserve();

    cli_create(test_format("--image %s --env SPEC=spec-value --mount %s/root:/m:ro", base,
                           test_directory()));
    const char *json =
        CLI_OK("%s; mkdir p; echo 1 >p/f; echo 1 >p/.env; sbx upload $N p .\n"
               "sbx exec $N -c 'mkdir /tmp/real; ln -s /tmp/real way; chmod 751 f; ln f g;"
               " touch -d \"2001-01-01 00:00:00\" f'\n"
               "echo hush-1 | sbx write $N way/key --secret\n"
               "echo hush-2 | sbx write $N .env --secret\n"
               "sbx exec $N -c 'ln way/key /tmp/a; ln way/key /tmp/z'\n"
               "sbx snapshot $N $S --json",
               names)
            .out;
    CHECK_JSON(json, "left_out.0.path", "\"/m\"");
    CHECK_JSON(json, "left_out.0.reason", "\"host_mount\"");
    CHECK_JSON(json, "left_out.2.path", "\"/tmp/real/key\"");
    CHECK_JSON(json, "left_out.4.path", "\"/workspace/.env\"");
    CLI_OK("%s; $ENGINE save $I >saved; grep -qa workspace/way saved\n"
           "! grep -a -e hush- -e spec-value saved",
           names);
    CHECK_JSON(CLI_EXITS(1, "%s; sbx snapshot create $N $S --json", names).out, "error.code",
               "\"name_in_use\"");

    const char *fork = test_name();
    cr_assert_str_eq(
        CLI_OK("%s; F=%s; sbx create --name $F --image $I >/dev/null\n"
               "sbx exec $F -c 'echo $A$SPEC; stat -c \"%%a %%h %%Y\" g'; sbx changes $F",
               names, fork)
            .out,
        "x\n751 2 978307200\nmodified  /workspace/f\nadded     /workspace/g\n"
        "added     /workspace/way\n");
    CHECK_JSON(CLI_EXITS(1, "%s; sbx snapshot rm $S --json", names).out, "error.code",
               "\"conflict\"");
    CLI_OK("%s; sbx snapshot list | grep -q $S; sbx rm %s; sbx snapshot rm $I $S\n"
           "! sbx snapshot list | grep $S",
           names, fork);
}

Test(snapshots, a_workdir_in_a_tmpfs_is_saved_and_never_hidden)
{
    const char *names = reserve();

    cli_create("--workdir-size 8m --user 1000");
    CLI_OK("%s; echo hush | sbx write $N key --secret\n"
           "sbx exec $N -c 'mkdir d; echo 1 >d/f; ln -s d/f l; ln key twin'; sbx snapshot $N $S",
           names);
    cr_assert_str_eq(CLI_OK("%s; sbx run --label $LABEL --image $I --user 1000 --read-only -c "
                            "'echo 2 >>l && touch new && cat d/f && ls'",
                            names)
                         .out,
                     "1\n2\nd\nl\nnew\n");
    CHECK_CONTAINS(
        CLI_EXITS(1, "%s; sbx create --label $LABEL --image $I --workdir-size 8m", names).err,
        "would hide");
}

Test(snapshots, a_refusal_leaves_no_image_and_a_foreign_one_stays)
{
    const char *names = reserve();
    const char *none_left = "test -z \"$($ENGINE images -q --filter "
                            "label=libsandbox-cli.snapshot.source=$N)\"";

    cli_create("");
    const char *json = CLI_EXITS(1,
                                 "%s; export T=hush-value\n"
                                 "sbx exec $N --secret-env T -c 'echo $T >leak'\n"
                                 "sbx snapshot $N $S --secret-env T --json",
                                 names)
                           .out;
    CHECK_JSON(json, "error.code", "\"conflict\"");
    CHECK_JSON(json, "error.path", "\"/workspace/leak\"");
    CLI_OK("%s", none_left);
    CLI_OK("%s; T=hush-value sbx snapshot $N $S --secret-env T --allow-secrets; sbx snapshot rm $S",
           names);

    /* An export that ends early, with status 0. */
    struct sbx_engine *engine =
        test_scripted_engine("[ $verb = export ] || { real \"$@\"; exit; }; real \"$@\" >export && "
                             "head -c 300032 export");
    struct sbx_sandbox *sandbox = NULL;
    struct sbx_snapshot *snapshot = NULL;
    CHECK_OK(sbx_sandbox_attach(engine, CLI_OK("printf $N").out, &sandbox, NULL, &test_error));
    CHECK_FAILS(sbx_sandbox_snapshot(sandbox, NULL, 0, &snapshot, NULL, &test_error),
                SBX_E_ENGINE_FAILED);
    sbx_sandbox_free(sandbox);
    CLI_OK("%s", none_left);

    CHECK_CONTAINS(
        CLI_EXITS(1, "%s; $ENGINE tag %s $I; sbx snapshot rm $S", names, derive_image("")).err,
        "left alone");
    CLI_OK("%s; $ENGINE rmi $I", names);
}
