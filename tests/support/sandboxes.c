/* Sandboxes that are freed when the test ends. */
#include <sandbox-cli/fake.h>

#include "support/settings.h"

static void free_sandbox(void *sandbox)
{
    sbx_sandbox_free(sandbox);
}

static void free_fake(void *fake)
{
    sbx_fake_free(fake);
}

struct sbx_sandbox *test_own_sandbox(const char *const *fields)
{
    struct sbx_spec *spec = test_spec();
    struct sbx_sandbox *sandbox = NULL;

    for (; fields && fields[0]; fields += 2)
        CHECK_OK(sbx_spec_set(spec, fields[0], fields[1], &test_error));
    CHECK_OK(sbx_sandbox_create(test_engine(), spec, &sandbox, NULL, &test_error));
    test_defer(free_sandbox, sandbox);
    return sandbox;
}

static struct sbx_sandbox *open_fake(void)
{
    struct sbx_fake *fake = sbx_fake_new();
    struct sbx_sandbox *sandbox = NULL;

    cr_assert_not_null(fake);
    test_defer(free_fake, fake);
    CHECK_OK(sbx_fake_open(fake, &sandbox, &test_error));
    test_defer(free_sandbox, sandbox);
    return sandbox;
}

static struct sbx_sandbox *attach_shared(void)
{
    struct sbx_sandbox *sandbox = NULL;

    CHECK_OK(sbx_sandbox_attach(test_engine(), setting("SHARED"), &sandbox, NULL, &test_error));
    test_defer(free_sandbox, sandbox);
    return sandbox;
}

struct sbx_sandbox *test_sandbox(void)
{
    if (test_backend_is("fake"))
        return open_fake();
    struct sbx_sandbox *sandbox = setting("SHARED") ? attach_shared() : test_own_sandbox(NULL);
    const char *directory = test_format("%s/%s", sbx_sandbox_workdir(sandbox), unique_word());

    test_sh(sandbox, "mkdir %s", quoted(directory));
    CHECK_OK(sbx_sandbox_set_workdir(sandbox, directory, &test_error));
    if (setting("BACKEND"))
        cr_assert_str_eq(sbx_sandbox_backend(sandbox), setting("BACKEND"));
    return sandbox;
}
