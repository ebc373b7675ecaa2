/* Copies a folder into a sandbox, counts its words there, and copies the result out.
 *
 *   cc count-words.c $(pkg-config --cflags --libs libsandbox-cli) -o count-words
 *   ./count-words FOLDER counts.txt
 *
 * SANDBOX_CLI_IMAGE and SANDBOX_CLI_ENGINE choose the image and the engine. */
#include <sandbox-cli.h>
#include <stdio.h>

static int count_words(struct sbx_sandbox *sandbox, const char *folder, const char *output,
                       struct sbx_error **error)
{
    struct sbx_batch *in = sbx_batch_new();
    struct sbx_batch *out = sbx_batch_new();
    struct sbx_command *command = sbx_command_new_script(
        "cat notes/*.txt >all && tr ' ' '\\n' <all | sort | uniq -c | sort -rn >counts.txt");
    struct sbx_result *result = NULL;

    /* Setters cannot fail: the call that uses the object reports what was wrong with it. */
    sbx_batch_add_path(in, "notes", folder, SBX_MODE_AUTO);
    sbx_batch_add_path(out, "counts.txt", output, SBX_MODE_AUTO);
    sbx_command_set_timeout(command, 60);

    int failed = sbx_sandbox_upload(sandbox, in, NULL, error) ||
                 sbx_sandbox_exec(sandbox, command, &result, NULL, error);
    /* A command that fails or times out is a result, not an error. */
    if (!failed && sbx_result_exit_code(result) != 0) {
        fprintf(stderr, "%sThe count ended with status %d. %s\n", sbx_result_stderr(result, NULL),
                sbx_result_exit_code(result), sbx_result_message(result));
        failed = 1;
    }
    failed = failed || sbx_sandbox_download(sandbox, out, NULL, error);

    sbx_result_free(result);
    sbx_command_free(command);
    sbx_batch_free(out);
    sbx_batch_free(in);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: count-words FOLDER OUTPUT\n", stderr);
        return 2;
    }
    struct sbx_engine *engine = sbx_engine_new();
    struct sbx_spec *spec = sbx_spec_new();
    struct sbx_sandbox *sandbox = NULL;
    struct sbx_error *error = NULL;

    int failed = sbx_sandbox_create(engine, spec, &sandbox, NULL, &error) ||
                 count_words(sandbox, argv[1], argv[2], &error) ||
                 sbx_sandbox_close(sandbox, &error);
    if (error)
        fprintf(stderr, "Sandbox error: %s\n", sbx_error_message(error));

    sbx_error_free(error);
    sbx_sandbox_free(sandbox); /* removes the container, if that is still to do */
    sbx_spec_free(spec);
    sbx_engine_free(engine);
    return failed;
}
