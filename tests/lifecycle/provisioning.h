/* What the tests of the provisioner share. All that is returned is freed when the test ends. */
#pragma once

#include "support/support.h"

/* Returns test_spec() with field, value, ... set. */
struct sbx_spec *spec_with(const char *const *fields);
#define SPEC(...) spec_with((const char *const[]){__VA_ARGS__, NULL})

struct sbx_sandbox *managed(struct sbx_engine *engine, const struct sbx_spec *spec);
const struct sbx_container *unmanaged(struct sbx_engine *engine, const struct sbx_spec *spec);
const struct sbx_container *found(const char *name);
/* Checks that a managed create fails with code, and that nothing is left. */
void check_create_fails(struct sbx_engine *engine, const struct sbx_spec *spec, int code);
#define CHECK_DETAIL(key, value)                                                                   \
    cr_assert_str_eq(detail(key), value, "%s is \"%s\"", key, detail(key))
/* Returns a detail of test_error; "" if it has none. */
const char *detail(const char *key);

/* Returns a part of the container's JSON as it is written, such as "limits.memory". */
const char *described(const struct sbx_container *container, const char *keys);

/* Runs a script on the host that must exit 0, and returns its stdout. */
#define HOST_OK(...) host_ok(test_host(__VA_ARGS__))
const char *host_ok(struct host_run run);
/* Waits until a script on the host exits 0. */
void wait_for(const char *script);
/* Starts a container with the engine's own client, and returns its name. */
const char *start_foreign(const char *flags);
/* Makes an image of test_directory()'s "root" over the busybox image, and returns its name. changes
 * are flags of `import`. */
const char *derive_image(const char *changes);
/* Has the test's end remove an image. */
void remove_image_at_end(const char *name);
