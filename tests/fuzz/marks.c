/* A script's output on the direct backend reads the same however it is split. */
#include "backend/direct/marks.h"
#include "fuzz.h"

#define TOKEN "\036000011112222333344445555"

static int take_output(void *seen, const char *bytes, size_t len)
{
    buf_add(seen, bytes, len);
    return 0;
}

static int take_mark(void *seen, const char *text)
{
    buf_printf(seen, "<mark %s>", text);
    return 0;
}

static void read_in_pieces(struct input input, size_t size, struct buf *seen)
{
    struct mark_reader reader = {
        .token = TOKEN, .bytes = take_output, .mark = take_mark, .data = seen};

    while (input.len > 0) {
        struct input piece = take_bytes(&input, size);

        REQUIRE(mark_feed(&reader, piece.bytes, piece.len) == 0);
    }
}

void fuzz_marks(struct input input)
{
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf split = {0};
    size_t size = take_byte(&input) + 1U;

    read_in_pieces(input, SIZE_MAX, &whole);
    read_in_pieces(input, size, &split);
    REQUIRE(same_bytes(&whole, &split));
    /* With no token, all is passed on but what may be the start of one. */
    if (!memmem(input.bytes, input.len, TOKEN, MARK_TOKEN_LEN))
        REQUIRE(whole.len <= input.len && input.len - whole.len < MARK_TOKEN_LEN &&
                memcmp(buf_str(&whole), input.bytes, whole.len) == 0);
}
