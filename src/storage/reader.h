/* Asynchronous reads for one thread, on io_uring. */
#ifndef PENSTOCK_STORAGE_READER_H
#define PENSTOCK_STORAGE_READER_H

#include <liburing.h>

#include "storage/file.h"

struct storage_reader {
    struct io_uring ring;
    int error; /* -errno if the kernel or a sandbox refuses io_uring */
};

/* At most `depth` reads may be outstanding. */
void storage_reader_init(struct storage_reader *reader, unsigned depth);

/* NULL if the file can be read with O_DIRECT, else the call that failed, with errno set. */
const char *storage_reader_obstacle(const struct storage_reader *reader,
                                    const struct storage_file *file);

/* Returns 0 or -errno. `buffer`, `bytes` and `offset` are multiples of 4096. */
int storage_reader_start(struct storage_reader *reader, struct storage_file *file, void *buffer,
                         size_t bytes, uint64_t offset, void *tag);

/* The tag of a finished read and the bytes that it got, or NULL. Waits up to `wait_ns` for one. */
void *storage_reader_finish(struct storage_reader *reader, long wait_ns, size_t *bytes);

/* A descriptor that is readable when a read has finished, or -1. */
int storage_reader_poll_fd(const struct storage_reader *reader);

#endif
