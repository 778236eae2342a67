/*
 * Where a file's bytes are on the drives of its volume. This is for people to look at: the kernel
 * module works it out for itself, under the file's lock. It needs only libc.
 */
#ifndef PENSTOCK_STORAGE_EXTENTS_H
#define PENSTOCK_STORAGE_EXTENTS_H

#include <linux/fiemap.h>

#include "storage/volume.h"

#define STORAGE_EXTENTS_AT_ONCE 64

/* Bytes that are consecutive both in the file and on one drive, or that are on none. */
struct storage_run {
    uint64_t offset;
    uint64_t bytes;
    const struct storage_drive *drive; /* or NULL */
    uint64_t lba;
    const char *state; /* "written", or else "hole", "unwritten", "delayed", "shared", "encoded" */
};

struct storage_map {
    const struct storage_volume *volume;
    int fd;
    uint64_t offset;
    uint64_t size;
    uint32_t next; /* in `extents` */
    uint32_t count;
    struct fiemap_extent extents[STORAGE_EXTENTS_AT_ONCE];
};

/* Begins at `offset`. Returns 0 or -errno: -EOPNOTSUPP if the data is not on the volume. */
int storage_map_begin(struct storage_map *map, const struct storage_volume *volume, int fd,
                      uint64_t offset);

/* Returns 1 and the next run, 0 at the end of the file, or -errno. */
int storage_map_next(struct storage_map *map, struct storage_run *run);

#endif
