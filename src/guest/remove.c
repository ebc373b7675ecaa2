#include <errno.h>
#include <fcntl.h>

#include "guest/walk.h"

static int remove_file(struct walk *walk, int parent, const char *name, enum sbx_type type)
{
    if (type != SBX_DIRECTORY && unlinkat(parent, name, 0) != 0)
        walk_fail(walk, errno);
    return 0;
}

static int remove_directory(struct walk *walk, int parent, const char *name, enum sbx_type type)
{
    (void)type;
    if (unlinkat(parent, name, AT_REMOVEDIR) != 0)
        walk_fail(walk, errno);
    return 0;
}

static int remove_path(struct server *server, const char *path)
{
    struct walk walk = {.server = server, .visit = remove_file, .leave = remove_directory};
    struct stat status;

    if (lstat(path, &status) == 0 && (S_ISDIR(status.st_mode) ? rmdir(path) : unlink(path)) == 0)
        return 0;
    if (errno != ENOTEMPTY || !(server->numbers[0] & SBX_CALL_RECURSIVE))
        return server_fail(server, errno);
    TRY(walk_tree(&walk, path));
    return rmdir(path) == 0 ? 0 : server_fail(server, errno);
}

int serve_remove(struct server *server)
{
    for (size_t i = 0; i < server->word_count; i++) {
        TRY(wire_pace(&server->wire));
        int code = remove_path(server, server->words[i]);

        if (code == WIRE_STOPPED)
            return code;
        if (code != 0)
            wire_send(&server->wire, FRAME_FAILED, NUMBERS(code), server->words[i], server->reason);
    }
    return 0;
}
