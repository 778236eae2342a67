#include "storage/reader.h"

#include <errno.h>

void storage_reader_init(struct storage_reader *reader, unsigned depth)
{
    reader->error = io_uring_queue_init(depth, &reader->ring, 0);
}

const char *storage_reader_obstacle(const struct storage_reader *reader,
                                    const struct storage_file *file)
{
    if (reader->error < 0) {
        errno = -reader->error;
        return "io_uring_setup";
    }
    if (storage_file_direct_fd(file) < 0) {
        errno = -storage_file_direct_fd(file);
        return "open with O_DIRECT";
    }
    return NULL;
}

int storage_reader_start(struct storage_reader *reader, struct storage_file *file, void *buffer,
                         size_t bytes, uint64_t offset, void *tag)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&reader->ring);

    io_uring_prep_read(entry, storage_file_direct_fd(file), buffer, (unsigned)bytes, offset);
    io_uring_sqe_set_data(entry, tag);

    int submitted = io_uring_submit(&reader->ring);
    return submitted < 0 ? submitted : 0;
}

void *storage_reader_finish(struct storage_reader *reader, long wait_ns, size_t *bytes)
{
    struct __kernel_timespec timeout = {.tv_nsec = wait_ns};
    struct io_uring_cqe *completion;

    if (reader->error < 0)
        return NULL;

    int error = wait_ns > 0 ? io_uring_wait_cqe_timeout(&reader->ring, &completion, &timeout)
                            : io_uring_peek_cqe(&reader->ring, &completion);

    if (error)
        return NULL;

    void *tag = io_uring_cqe_get_data(completion);
    *bytes = completion->res < 0 ? 0 : (size_t)completion->res;
    io_uring_cqe_seen(&reader->ring, completion);
    return tag;
}

int storage_reader_poll_fd(const struct storage_reader *reader)
{
    return reader->error < 0 ? -1 : reader->ring.ring_fd;
}
