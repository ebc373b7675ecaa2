/* Unpacking the tar of a put. Its paths are absolute. */
#include <errno.h>
#include <string.h>

#include "base/io.h"
#include "base/tar.h"
#include "guest/place.h"
#include "guest/server.h"

struct put {
    struct wire *wire;
    struct buf path;
    struct draft draft;
    struct strv closed_directories; /* "MODE PATH": these get their mode once they are filled */
    struct strv bytecode;           /* the compiled Python among the files */
    bool tells_of_links;
};

static int report(struct put *put, int failure)
{
    if (failure == ENXIO)
        wire_send(put->wire, FRAME_FAILED, NUMBERS(SBX_E_INVALID_PATH), put->path.data, NULL);
    else if (failure)
        wire_send_failure(put->wire, put->path.data, failure);
    if (failure)
        draft_discard(&put->draft);
    return 0;
}

static void tell_of_link(struct put *put)
{
    if (put->tells_of_links)
        wire_send(put->wire, FRAME_FAILED, NUMBERS(0), put->path.data, NULL);
}

static int begin_file(struct put *put, const char *path, int mode)
{
    TRY(draft_begin(&put->draft, path, mode));
    if (strcmp(put->draft.path.data, path) != 0)
        tell_of_link(put);
    if (strstr(path, "/__pycache__/"))
        strv_add(&put->bytecode, put->draft.path.data);
    return put->bytecode.failed ? ENOMEM : 0;
}

static int begin_directory(struct put *put, const struct tar_header *header)
{
    struct stat status;
    bool made;

    TRY(place_directory(header->path, (mode_t)header->mode | S_IRWXU, &made));
    if (!made && lstat(header->path, &status) == 0 && S_ISLNK(status.st_mode))
        tell_of_link(put);
    /* mkdir() also leaves out the setgid bit. */
    if (made && (header->mode & 06700) != 0700)
        strv_printf(&put->closed_directories, "%o %s", (unsigned)header->mode, header->path);
    return put->closed_directories.failed ? ENOMEM : 0;
}

static int begin_entry(void *data, const struct tar_header *header)
{
    struct put *put = data;
    int mode = header->uid == FRAME_UID_KEEP_MODE ? SBX_MODE_AUTO : header->mode;

    buf_truncate(&put->path, 0);
    buf_add_str(&put->path, header->path);
    if (put->path.failed || *header->path != '/')
        return SBX_E_IO;
    if (header->type == TAR_FILE)
        return report(put, begin_file(put, header->path, mode));
    if (header->type == TAR_SYMLINK)
        return report(put, place_symlink(header->path, header->target));
    return report(put, header->type == TAR_DIRECTORY ? begin_directory(put, header) : ENXIO);
}

static int write_bytes(void *data, const char *bytes, size_t len)
{
    struct put *put = data;

    return put->draft.fd < 0 ? 0 : report(put, write_all(put->draft.fd, bytes, len));
}

static int end_entry(void *data)
{
    struct put *put = data;

    if (put->draft.fd >= 0)
        report(put, draft_commit(&put->draft, &put->bytecode));
    draft_discard(&put->draft);
    wire_keep_alive(put->wire);
    return 0;
}

static void close_directories(struct put *put)
{
    for (size_t i = put->closed_directories.count; i-- > 0;) {
        char *path;
        mode_t mode = (mode_t)strtoul(put->closed_directories.items[i], &path, 8);

        if (chmod(path + 1, mode) != 0)
            wire_send_failure(put->wire, path + 1, errno);
    }
}

static int unpack(struct put *put, struct tar_reader *reader)
{
    struct frame frame;

    while (wire_receive(put->wire, &frame)) {
        if (frame.type == FRAME_DATA_END)
            return tar_is_complete(reader) ? 0 : SBX_E_ENGINE_FAILED;
        if (frame.type != FRAME_DATA)
            break;
        TRY(tar_feed(reader, frame.data, frame.len, NULL));
        wire_keep_alive(put->wire);
    }
    return WIRE_STOPPED;
}

int serve_put(struct server *server)
{
    static const struct tar_handler handler = {begin_entry, write_bytes, end_entry};
    struct put put = {.wire = &server->wire, .draft.fd = -1, .tells_of_links = server->numbers[1]};
    AUTO_TAR_READER struct tar_reader *reader = tar_reader_new(&handler, &put);
    int code = reader ? unpack(&put, reader) : server_fail(server, ENOMEM);

    draft_discard(&put.draft);
    close_directories(&put);
    strv_free(&put.bytecode);
    strv_free(&put.closed_directories);
    buf_free(&put.path);
    return code;
}
