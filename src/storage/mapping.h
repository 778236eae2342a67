/*
 * Read-only mappings of files, kept from one scan to the next. Once its page tables exist, copying
 * from a mapping is quicker than pread(), which has to find and pin each page.
 */
#ifndef PENSTOCK_STORAGE_MAPPING_H
#define PENSTOCK_STORAGE_MAPPING_H

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct mapping;

/*
 * Lets mappings outlive their users, and be copied from for up to `bytes` of files. It starts a
 * thread and takes over SIGBUS. Returns 0 or -errno.
 */
int mappings_start_keeping(uint64_t bytes);

/* One for all of a file's present size, or NULL if it cannot be mapped. */
struct mapping *mapping_acquire(int fd, const struct stat *status);
void mapping_release(struct mapping *mapping);

/* Whether the page at an offset is in the page cache. */
bool mapping_is_resident(const struct mapping *mapping, uint64_t offset);

/* A copy's length is a multiple of this. */
#define MAPPING_COPY_UNIT 64

/*
 * False if the caller must read for itself: until the file has been read once over, which is about
 * what its page tables cost, and where it has been cut short or cannot be read.
 */
bool mapping_copy(struct mapping *mapping, void *to, size_t bytes, uint64_t offset);

#endif
