/* A job's log, which keeps its last bytes. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

#include "guest/job.h"

#define HEADER_SIZE ((off_t)sizeof(struct log_header))
/* A file that has a header has this much room after it, even on a full disk. */
#define SMALLEST_RING (512 - HEADER_SIZE)

static int write_header(const struct job_log *log)
{
    ssize_t len = pwrite(log->fd, &log->header, HEADER_SIZE, 0);

    return len == HEADER_SIZE ? 0 : len < 0 ? errno : ENOSPC;
}

int job_log_begin(struct job_log *log, int64_t capacity)
{
    log->header = (struct log_header){.capacity = capacity};
    return write_header(log);
}

int job_log_open(struct job_log *log, int directory)
{
    const struct log_header *header = &log->header;

    log->fd = job_open_file(directory, JOB_LOG, O_RDONLY, 0);
    if (log->fd < 0 || flock(log->fd, LOCK_SH) != 0)
        return errno;
    if (pread(log->fd, &log->header, HEADER_SIZE, 0) != HEADER_SIZE || header->start < 0 ||
        header->end < header->start || header->end > INT64_MAX / 4 || header->capacity < 1 ||
        header->end - header->start > header->capacity)
        return EBADMSG;
    return 0;
}

int job_log_read(const struct job_log *log, int64_t from, int64_t to, struct buf *out)
{
    while (from < to) {
        int64_t place = from % log->header.capacity;
        size_t size = (size_t)MIN(to - from, log->header.capacity - place);
        char *bytes = buf_reserve(out, size);

        if (!bytes)
            return ENOMEM;
        ssize_t len = pread(log->fd, bytes, size, HEADER_SIZE + place);
        if (len <= 0)
            return len < 0 ? errno : EBADMSG;
        buf_grew(out, (size_t)len);
        from += len;
    }
    return 0;
}

/* Returns how many bytes were written, or -1. */
static ssize_t add_some(struct job_log *log, const char *bytes, size_t len)
{
    struct log_header *header = &log->header;
    int64_t place = header->end % header->capacity;
    int64_t size = MIN((int64_t)len, header->capacity - place);

    /* Old bytes are given up before they are overwritten, in case we are killed in between. */
    if (header->end + size - header->start > header->capacity) {
        header->start = header->end + size - header->capacity;
        write_header(log);
    }
    return pwrite(log->fd, bytes, (size_t)size, HEADER_SIZE + place);
}

void job_log_add(struct job_log *log, const char *bytes, size_t len)
{
    struct log_header *header = &log->header;

    flock(log->fd, LOCK_EX);
    while (len > 0) {
        /* A full ring would only overwrite these again, one short write at a time. */
        if (bytes && header->end >= header->capacity && (int64_t)len > header->capacity) {
            size_t skipped = len - (size_t)header->capacity;

            header->start = header->end += (int64_t)skipped;
            bytes += skipped;
            len -= skipped;
            write_header(log);
        }
        ssize_t written = bytes ? add_some(log, bytes, len) : -1;

        if (written > 0) {
            header->end += written;
            bytes += written;
            len -= (size_t)written;
        } else if (bytes && MAX(header->end, SMALLEST_RING) < header->capacity) {
            /* The file cannot grow, so the ring closes here, and the latest output is kept. */
            header->capacity = MAX(header->end, SMALLEST_RING);
        } else {
            header->start = header->end += (int64_t)len;
            len = 0;
        }
    }
    write_header(log);
    flock(log->fd, LOCK_UN);
}
