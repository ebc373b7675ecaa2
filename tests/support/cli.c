#include "support/cli.h"

static const char *sandbox_name = "";

struct host_run cli_sh(const char *format, ...)
{
    AUTO_BUF struct buf script = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&script, format, args);
    va_end(args);
    return test_host(
        "sbx() { \"$SANDBOX_CLI\" \"$@\"; }; N=%s\n"
        "await() { for _ in $(seq 600); do \"$@\" && return; sleep 0.1; done; false; }\n"
        "%s",
        sandbox_name, buf_str(&script));
}

const char *cli_create(const char *options)
{
    test_engine();
    sandbox_name = test_name();
    struct host_run run = CLI_OK("sbx create --name $N --label \"$LABEL\" %s", options);
    cr_assert_str_eq(run.out, test_format("%s\n", sandbox_name));
    return sandbox_name;
}

static struct json_value item_at(struct json_value array, long index)
{
    JSON_EACH (item, array)
        if (index-- == 0)
            return item;
    return (struct json_value){0};
}

const char *test_json_at(const char *text, const char *keys)
{
    AUTO_JSON struct json json = {0};
    size_t len;

    cr_assert_eq(json_parse(&json, text, strlen(text)), 0, "not one JSON value: %.2000s", text);
    struct json_value value = json_root(&json);
    for (char *rest = test_format("%s", keys), *key; (key = strsep(&rest, "."));)
        value = json_type(value) == JSON_ARRAY ? item_at(value, strtol(key, NULL, 10))
                                               : json_get(value, key);
    const char *raw = json_raw(value, &len);
    return test_format("%.*s", (int)len, raw);
}
