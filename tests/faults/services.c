/* The test starts an engine's service of its own, and restarts it in the middle of a command. */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "faults/trial.h"

FAULT_SUITE(services);

struct service {
    const char *command; /* of sh, which ends in an exec */
    const char *client;
    int signal;
    pid_t pid;
};

static void stop_service(void *data)
{
    struct service *service = data;

    if (service->pid > 0 && kill(service->pid, service->signal) == 0)
        waitpid(service->pid, NULL, 0);
    service->pid = 0;
}

static void start_service(struct service *service)
{
    const char *argv[] = {"sh", "-c", test_format("%s >/dev/null 2>&1", service->command), NULL};

    cr_assert_eq(posix_spawn(&service->pid, "/bin/sh", NULL, NULL, (char **)argv, environ), 0);
    check_comes_to_nothing("errors", test_format("%s version >/dev/null", service->client));
}

static bool signal_service(void *data, enum sbx_stream stream, const char *bytes, size_t len)
{
    const struct service *service = data;

    (void)stream, (void)bytes, (void)len;
    return kill(service->pid, service->signal) == 0;
}

static int run_command(struct sbx_sandbox *sandbox, const char *script, struct service *victim)
{
    struct sbx_command *command = sbx_command_new_script(script);
    struct sbx_result *result = NULL;

    sbx_command_set_timeout(command, 60);
    if (victim)
        sbx_command_set_output(command, signal_service, victim);
    error_clear(&test_error);
    int code = sbx_sandbox_exec(sandbox, command, &result, NULL, &test_error);
    /* A command that is killed with its container may be seen to die, which is true. */
    cr_assert(code != 0 || sbx_result_outcome(result) == SBX_UNKNOWN ||
              sbx_result_outcome(result) == SBX_SIGNALED);
    sbx_result_free(result);
    sbx_command_free(command);
    return code;
}

static void free_sandbox(void *sandbox)
{
    sbx_sandbox_free(sandbox);
}

static struct sbx_sandbox *attach_and_restart(struct service *service, const char *name)
{
    struct sbx_sandbox *sandbox = NULL;

    sbx_engine_set_command(test_engine(), service->client);
    CHECK_OK(sbx_sandbox_attach(test_engine(), name, &sandbox, NULL, &test_error));
    test_defer(free_sandbox, sandbox);
    int code = run_command(sandbox, "echo >>runs; echo started; sleep 600", service);
    cr_assert(code == 0 || code == SBX_E_ENGINE_UNAVAILABLE || code == SBX_E_NOT_RUNNING ||
                  code == SBX_E_ENGINE_FAILED,
              "%s", sbx_error_message(test_error));
    cr_assert_eq(waitpid(service->pid, NULL, 0), service->pid);
    service->pid = 0;
    cr_assert_eq(run_command(sandbox, "true", NULL), SBX_E_ENGINE_UNAVAILABLE, "%s",
                 sbx_error_message(test_error));
    start_service(service);
    return sandbox;
}

static void check_works_again(struct sbx_sandbox *sandbox)
{
    cr_assert_str_eq(test_sh(sandbox, "wc -l <runs"), "1\n");
    cr_assert_str_eq(sbx_sandbox_backend(sandbox),
                     test_backend_is("direct") ? "direct" : "channel");
}

Test(services, a_sandbox_outlives_podmans_service)
{
    static struct service service = {.signal = SIGKILL};
    const char *url = test_format("unix://%s", scratch_path());

    if (!test_engine_is("podman") || test_is_rootless())
        cr_skip_test("only as root is podman's service a single process");
    const char *name = start_workplace();
    service.command = test_format("exec %s system service --time=600 %s", setting("ENGINE"), url);
    service.client = test_format("podman --url %s", url);
    test_defer(stop_service, &service);
    start_service(&service);
    check_works_again(attach_and_restart(&service, name));
}

/* The daemon has its own network namespace, where it cannot touch the machine's bridge, and its own
 * /run, where it cannot find the machine's containerd. */
Test(services, a_restart_of_dockers_daemon_stops_a_sandbox_and_the_handle_says_so)
{
    static struct service service = {.signal = SIGTERM};
    const char *url = test_format("unix://%s", scratch_path());

    if (!test_engine_is("docker") || geteuid() != 0 || test_host("command -v dockerd").status != 0)
        cr_skip_test("it takes root and dockerd");
    service.command = test_format(
        "exec unshare --net --mount sh -c 'mount -t tmpfs none /run && exec \"$@\"' sh dockerd "
        "--config-file=%s --host=%s --data-root=%s --storage-driver=vfs --bridge=none "
        "--iptables=false",
        quoted(test_write_file("daemon.json", "{}", 2, 0600)), url,
        quoted(test_format("%s/data", test_directory())));
    service.client = test_format("docker --host %s", url);
    test_defer(stop_service, &service);
    start_service(&service);
    struct host_run run =
        test_host("$ENGINE save %s | %s load && \"$SANDBOX_CLI\" --engine '%s' create --name own",
                  test_image(NULL), service.client, service.client);
    cr_assert_eq(run.status, 0, "%s", run.err);

    struct sbx_sandbox *sandbox = attach_and_restart(&service, "own");
    cr_assert_eq(run_command(sandbox, "true", NULL), SBX_E_NOT_RUNNING, "%s",
                 sbx_error_message(test_error));
    CHECK_OK(sbx_container_start(test_engine(), "own", NULL, &test_error));
    check_works_again(sandbox);
    CHECK_OK(sbx_container_remove(test_engine(), "own", 0, NULL, &test_error));
}
