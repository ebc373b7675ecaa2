/* The files of a put, as the members of a tar. */
#pragma once

#include "backend/call.h"

/* Set call, and zero the rest. */
struct put_stream {
    struct sbx_call *call;
    const struct sbx_entry *file; /* whose header was added, until all of its bytes were */
    uint64_t done;
};

/* Adds the next piece of stream->file, and after the last one its padding. */
int put_stream_add_bytes(struct put_stream *stream, struct buf *out);

/* Puts the deepest path that all of a call's paths are at or below into the empty buffer out. */
void call_common_path(const struct sbx_call *call, struct buf *out);
