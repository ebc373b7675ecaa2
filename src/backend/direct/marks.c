#include "backend/direct/marks.h"

#include <bsd/stdlib.h>
#include <string.h>

void mark_token_new(char token[MARK_TOKEN_LEN + 1])
{
    unsigned char random[MARK_TOKEN_LEN];

    arc4random_buf(random, sizeof(random));
    token[0] = '\036';
    for (size_t i = 1; i < MARK_TOKEN_LEN; i++)
        token[i] = "0123456789abcdef"[random[i] % 16];
    token[MARK_TOKEN_LEN] = '\0';
}

/* Returns how many bytes come before the token, or before what may be its start. */
static size_t plain_len(const char *token, const char *bytes, size_t len)
{
    const char *end = bytes + len;

    for (const char *at = bytes; (at = memchr(at, token[0], (size_t)(end - at))); at++) {
        size_t rest = (size_t)(end - at);

        if (memcmp(at, token, rest < MARK_TOKEN_LEN ? rest : MARK_TOKEN_LEN) == 0)
            return (size_t)(at - bytes);
    }
    return len;
}

static int add_to_mark(struct mark_reader *reader, char c)
{
    if (c != '\n') {
        if (reader->text_len < sizeof(reader->text) - 1)
            reader->text[reader->text_len++] = c;
        return 0;
    }
    reader->text[reader->text_len] = '\0';
    reader->matched = reader->text_len = 0;
    return reader->mark(reader->data, reader->text + (reader->text[0] == ' '));
}

int mark_feed(struct mark_reader *reader, const char *bytes, size_t len)
{
    for (size_t at = 0; at < len;) {
        if (reader->matched == MARK_TOKEN_LEN) {
            TRY(add_to_mark(reader, bytes[at++]));
        } else if (reader->matched == 0) {
            size_t plain = plain_len(reader->token, bytes + at, len - at);

            if (plain > 0)
                TRY(reader->bytes(reader->data, bytes + at, plain));
            at += plain;
            if (at < len) {
                reader->matched = 1;
                at++;
            }
        } else if (bytes[at] == reader->token[reader->matched]) {
            reader->matched++;
            at++;
        } else {
            size_t held = reader->matched;

            /* The first byte occurs once in a token, so no mark starts inside what was held. */
            reader->matched = 0;
            TRY(reader->bytes(reader->data, reader->token, held));
        }
    }
    return 0;
}
