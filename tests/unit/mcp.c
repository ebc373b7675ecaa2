/* The protocol without I/O, with a fake behind the tools. */
#include <sandbox-cli/fake.h>

#include "mcp/protocol.h"
#include "support/cli.h"

SUITE(mcp);

#define META                                                                                       \
    "'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28',"                             \
    "'io.modelcontextprotocol/clientCapabilities':{}}"
#define REQUEST(method, params)                                                                    \
    "{'jsonrpc':'2.0','id':7,'method':'" method "','params':{" params "}}"
#define CALL(tool, arguments)                                                                      \
    REQUEST("tools/call", META ",'name':'" tool "','arguments':{" arguments "}")

static const struct limits limits = {10, 20, 100, 200, "It is small."};
static struct peer peer = {.limits = &limits};

static void free_sandbox(void *sandbox)
{
    sbx_sandbox_free(sandbox);
}

static struct sbx_sandbox *fake_sandbox(void)
{
    static struct sbx_sandbox *sandbox;

    if (!sandbox) {
        struct sbx_fake *fake = sbx_fake_new();

        CHECK_OK(sbx_fake_open(fake, &sandbox, &test_error));
        sbx_fake_free(fake);
        test_defer(free_sandbox, sandbox);
    }
    return sandbox;
}

/* Feeds a line in small pieces, with ' standing for ", and returns the answer. */
static const char *answer_within(size_t limit, const char *text)
{
    CLEANUP(line_reset) struct line line = {.limit = limit};
    AUTO_JSON struct json json = {0};
    AUTO_BUF struct buf out = {0};
    char *bytes = test_format("%s\n", text);

    for (char *c = bytes; (c = strchr(c, '\''));)
        *c = '"';
    while (!line.complete)
        bytes += line_feed(&line, bytes, strnlen(bytes, 7));
    if (protocol_parse(&peer, &line, &json, &out)) {
        struct request request = protocol_take(&peer, json_root(&json), &out);

        if (request.kind == REQUEST_CALL)
            protocol_call(&request,
                          &(struct tool_call){.limits = &limits, .sandbox = fake_sandbox()}, &out);
    }
    return test_format("%s", buf_str(&out));
}

static const char *answer(const char *text)
{
    return answer_within(1 << 20, text);
}

Test(mcp, initialize_agrees_on_a_revision_and_opens_the_other_methods)
{
    static const char *const cases[][2] = {
        {"2024-11-05", "2024-11-05"}, {"2025-03-26", "2025-03-26"}, {"2025-06-18", "2025-06-18"},
        {"2026-07-28", "2025-11-25"}, {"1999", "2025-11-25"},
    };

    CHECK_JSON(answer(REQUEST("tools/list", "")), "error.code", "-32602");
    CHECK_JSON(answer(REQUEST("ping", "")), "result", "{}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *agreed =
            answer(test_format(REQUEST("initialize", "'protocolVersion':'%s'"), cases[i][0]));

        CHECK_JSON(agreed, "result.protocolVersion", test_format("\"%s\"", cases[i][1]));
    }
    const char *listing = answer(REQUEST("tools/list", ""));
    CHECK_JSON(listing, "result.tools.0.name", "\"execute\"");
    CHECK_JSON(listing, "result.resultType", "");
}

Test(mcp, the_stateless_revision_needs_no_handshake)
{
    const char *found = answer(REQUEST("server/discover", META));
    CHECK_JSON(found, "result.supportedVersions", "[\"2026-07-28\"]");
    CHECK_JSON(found, "result.capabilities", "{\"tools\":{}}");
    CHECK_CONTAINS(test_json_at(found, "result._meta"), "io.modelcontextprotocol/serverInfo");

    const char *listing = answer(REQUEST("tools/list", META));
    CHECK_JSON(listing, "result.resultType", "\"complete\"");
    CHECK_JSON(listing, "result.cacheScope", "\"private\"");
    CHECK_JSON(listing, "result.ttlMs", "60000");

    const char *refusal =
        answer(REQUEST("tools/list", "'_meta':{'io.modelcontextprotocol/protocolVersion':'2099'}"));
    CHECK_JSON(refusal, "error.code", "-32022");
    CHECK_JSON(refusal, "error.data", "{\"supported\":[\"2026-07-28\"],\"requested\":\"2099\"}");
}

Test(mcp, a_bad_message_gets_its_error_code)
{
    static const char *const cases[][3] = {
        {"{'jsonrpc':'2.0','id':7,'method':'ping'", "-32700", "null"},
        {"{'jsonrpc':'2.0','id':7,'method':'\xff'}", "-32700", "null"},
        {"42", "-32600", "null"},
        {"[" REQUEST("ping", "") "]", "-32600", "null"},
        {"{'id':'a','method':'ping'}", "-32600", "\"a\""},
        {"{'jsonrpc':'2.0','id':null,'method':'ping'}", "-32600", "null"},
        {"{'jsonrpc':'2.0','id':1.5,'method':'ping'}", "-32600", "null"},
        {"{'jsonrpc':'2.0','id':7,'method':'ping','params':[]}", "-32602", "7"},
        {"{'jsonrpc':'2.0','id':99999999999999999999,'method':'x'}", "-32601",
         "99999999999999999999"},
        {REQUEST("ping", META), "-32601", "7"},
        {REQUEST("initialize", ""), "-32602", "7"},
        {REQUEST("tools/list", META ",'cursor':'x'"), "-32602", "7"},
        {REQUEST("tools/list", "'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28'}"),
         "-32602", "7"},
        {REQUEST("tools/call", META), "-32602", "7"},
        {REQUEST("tools/call", META ",'name':'ls','arguments':3"), "-32602", "7"},
        {CALL("format", ""), "-32602", "7"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_JSON(answer(cases[i][0]), "error.code", cases[i][1]);
        CHECK_JSON(answer(cases[i][0]), "id", cases[i][2]);
    }
    cr_assert_str_empty(answer(" \r"));
    cr_assert_str_empty(answer("{'jsonrpc':'2.0','method':'notifications/whatever'}"));
    cr_assert_str_empty(answer("{'jsonrpc':'2.0','id':7,'error':{}}"));
}

Test(mcp, an_oversized_request_is_refused_under_its_own_id)
{
    const char *line = "{'params':{'id':1,'a':['}\\'}\\\\',{}]},'jsonrpc':'2.0','method':'ping',"
                       "'id':'mine'}";

    CHECK_JSON(answer_within(strlen(line), line), "result", "{}");
    for (size_t limit = 1; limit < strlen(line); limit++) {
        CHECK_JSON(answer_within(limit, line), "error.code", "-32600");
        CHECK_JSON(answer_within(limit, line), "id", "\"mine\"");
    }
}

Test(mcp, bad_arguments_are_tool_errors_that_a_model_can_mend)
{
    static const char *const cases[][2] = {
        {CALL("read", ""), "needs \\\"path\\\""},
        {CALL("read", "'path':'a\\u0000b'"), "no NUL"},
        {CALL("read", "'path':'a','offset':-1"), "0 or more"},
        {CALL("read", "'file':'a'"), "It takes: path, offset, limit"},
        {CALL("edit", "'path':'a','old_string':'a','new_string':'','replace_all':'yes'"),
         "true or"},
        {CALL("execute", "'command':':','timeout':1e999"), "at most 20"},
        {CALL("grep", "'pattern':'a','context':101"), "at most 100"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_JSON(answer(cases[i][0]), "result.isError", "true");
        CHECK_CONTAINS(test_json_at(answer(cases[i][0]), "result.content.0.text"), cases[i][1]);
    }
    CHECK_JSON(answer(CALL("ls", "'path':null")), "result.isError", "false");
}

Test(mcp, any_damaged_message_gets_one_line_of_json_or_nothing)
{
    static const char *const samples[] = {
        CALL("write", "'path':'a','content':'one\\ntwo\\n'"),
        CALL("read", "'path':'a','offset':1,'limit':1"),
        CALL("grep", "'pattern':'o','context':1"),
        REQUEST("initialize", "'protocolVersion':'2025-03-26'"),
    };
    static const char letters[] = "'{}[]:,\\0-ea \xc3";
    uint64_t seed = 6;

    for (int round = 0; round < 2000; round++) {
        char *line = test_format("%s", samples[test_random(&seed) % COUNT_OF(samples)]);

        line[test_random(&seed) % strlen(line)] = letters[test_random(&seed) % strlen(letters)];
        const char *said = answer_within(round % 4 ? 1000 : 100, line);
        cr_assert_null(strchr(said, '\n'));
        if (*said)
            CHECK_JSON(said, "jsonrpc", "\"2.0\"");
    }
}
