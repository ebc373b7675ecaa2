#include "mcp/container.h"

#include <string.h>

#include "base/json.h"

/* A number is 0 where there is no limit. */
struct facts {
    const char *image;
    const char *workdir;
    double memory;
    double cpus;
    double pids;
    bool is_offline;
    bool is_read_only;
    bool lacks_capabilities;
};

static void describe(struct buf *out, const struct facts *facts)
{
    buf_printf(out, "The image is %s, and the working directory is %s.", facts->image,
               facts->workdir);
    buf_add_str(out, facts->is_offline ? " There is no network, so nothing can be downloaded."
                                       : " The network is on.");
    if (facts->memory > 0)
        buf_printf(out, " Memory is limited to %.0f MiB.", facts->memory / (1 << 20));
    if (facts->cpus > 0)
        buf_printf(out, " At most %g CPUs can be used.", facts->cpus);
    if (facts->pids > 0)
        buf_printf(out, " At most %.0f processes and threads can run.", facts->pids);
    if (facts->is_read_only)
        buf_add_str(out, " The root file system is read-only.");
    if (facts->lacks_capabilities)
        buf_add_str(out, " Capabilities are dropped: even root may be refused chown or mount.");
}

static double spec_number(const struct sbx_spec *spec, const char *field)
{
    const char *value = sbx_spec_get(spec, field, 0);

    return value ? strtod(value, NULL) : 0;
}

static bool spec_is(const struct sbx_spec *spec, const char *field, const char *wanted)
{
    const char *value = sbx_spec_get(spec, field, 0);

    return value && strcmp(value, wanted) == 0;
}

void describe_spec(struct buf *out, const struct sbx_spec *spec)
{
    describe(out, &(struct facts){.image = sbx_spec_get(spec, "image", 0),
                                  .workdir = sbx_spec_get(spec, "workdir", 0),
                                  .memory = spec_number(spec, "memory"),
                                  .cpus = spec_number(spec, "cpus"),
                                  .pids = spec_number(spec, "pids"),
                                  .is_offline = spec_is(spec, "network", "none"),
                                  .is_read_only = spec_is(spec, "read-only", "true"),
                                  .lacks_capabilities = !spec_is(spec, "cap-drop", "none")});
    if (spec_number(spec, "workdir-size") > 0)
        buf_printf(out, " The working directory holds %g MiB.",
                   spec_number(spec, "workdir-size") / (1 << 20));
    if (spec_number(spec, "lifetime") > 0)
        buf_printf(out, " The sandbox stops %.0f s after it starts.",
                   spec_number(spec, "lifetime"));
}

void describe_container(struct buf *out, const struct sbx_container *container, const char *workdir)
{
    AUTO_JSON struct json json = {0};
    const char *text = container ? sbx_container_json(container) : "";

    if (json_parse(&json, text, strlen(text)) != 0) {
        buf_add_str(out, "The container's own limits are not known.");
        return;
    }
    struct json_value limits = json_get(json_root(&json), "limits");
    struct json_value expires = json_get(json_root(&json), "expires");
    struct facts facts = {.image = sbx_container_image(container),
                          .workdir = workdir ? workdir : sbx_container_workdir(container),
                          .is_offline = json_equals(json_get(limits, "network"), "none"),
                          .is_read_only = json_is_true(json_get(limits, "read_only")),
                          .lacks_capabilities = json_first(json_get(limits, "cap_drop")).token};
    json_number(json_get(limits, "memory"), &facts.memory);
    json_number(json_get(limits, "cpus"), &facts.cpus);
    json_number(json_get(limits, "pids"), &facts.pids);
    describe(out, &facts);
    if (json_type(expires) == JSON_STRING) {
        buf_add_str(out, " The sandbox stops at ");
        json_string(expires, out);
        buf_add_char(out, '.');
    }
}
