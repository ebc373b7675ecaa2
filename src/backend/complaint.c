#include "backend/complaint.h"

#include <string.h>
#include <strings.h>

#include "engine/engine.h"

/* As glibc, musl, dash, busybox's ash, Go and our own scripts put it. */
static const struct cause {
    const char *words;
    int code;
    const char *reason; /* NULL: the words */
} causes[] = {
    {"no such file or directory", SBX_E_FILE_NOT_FOUND, NULL},
    {"no such file", SBX_E_FILE_NOT_FOUND, "no such file or directory"},
    {"directory nonexistent", SBX_E_FILE_NOT_FOUND, "no such file or directory"},
    {"nonexistent directory", SBX_E_FILE_NOT_FOUND, "no such file or directory"},
    {"is a directory", SBX_E_IS_DIRECTORY, NULL},
    {"not a directory", SBX_E_NOT_DIRECTORY, NULL},
    {"file exists", SBX_E_NOT_DIRECTORY, "not a directory"}, /* only from making one */
    {"directory not empty", SBX_E_NOT_EMPTY, "the directory is not empty"},
    {"permission denied", SBX_E_PERMISSION_DENIED, NULL},
    {"operation not permitted", SBX_E_PERMISSION_DENIED, NULL},
    {"read-only file system", SBX_E_PERMISSION_DENIED, NULL},
    {"not a regular file", SBX_E_INVALID_PATH, NULL},
    {"too many levels of symbolic links", SBX_E_INVALID_PATH, NULL},
    {"symbolic link loop", SBX_E_INVALID_PATH, "too many levels of symbolic links"},
    {"file name too long", SBX_E_INVALID_PATH, NULL},
    {"filename too long", SBX_E_INVALID_PATH, "file name too long"},
    {"no space left on device", SBX_E_NO_SPACE, "no space left on the device"},
    {"quota exceeded", SBX_E_NO_SPACE, "disk quota exceeded"},
    {"file too large", SBX_E_TOO_LARGE, NULL},
    {"resource busy", SBX_E_IO, "device or resource busy"},
    {"input/output error", SBX_E_IO, NULL},
    {"i/o error", SBX_E_IO, "input/output error"},
};

static const struct cause *find_cause(const char *line, size_t len)
{
    /* GNU tar gives no cause for a write that fills the disk part of the way through. */
    static const struct cause short_write = {"no space left on the device", SBX_E_NO_SPACE, NULL};
    static const char wrote_only[] = ": Wrote only ";

    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        size_t size = strlen(causes[i].words);

        if (len >= size && strncasecmp(line + len - size, causes[i].words, size) == 0)
            return &causes[i];
    }
    return memmem(line, len, wrote_only, strlen(wrote_only)) ? &short_write : NULL;
}

int complaint_code(const char *line, size_t len)
{
    const struct cause *cause = find_cause(line, len);

    return cause ? cause->code : 0;
}

int complaint_explain(const char *text, struct buf *reason, const struct op *op)
{
    AUTO_BUF struct buf words = {0};

    for (const char *line = text; *line; line += strspn(line, "\n")) {
        size_t len = strcspn(line, "\n");
        const struct cause *cause = find_cause(line, len);

        if (cause) {
            buf_add_str(reason, cause->reason ? cause->reason : cause->words);
            return cause->code;
        }
        line += len;
    }
    engine_text_add(&words, text, strlen(text), op);
    engine_text_show(&words, reason, op);
    return SBX_E_IO;
}
