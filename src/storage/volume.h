/*
 * The NVMe drives beneath a file system, from sysfs. It needs no privileges and only libc, so the
 * extension uses it too.
 */
#ifndef PENSTOCK_STORAGE_VOLUME_H
#define PENSTOCK_STORAGE_VOLUME_H

#include <stdint.h>
#include <sys/types.h>

#include "kmod/uapi.h"

#define STORAGE_SYSFS "/sys"
#define STORAGE_PROBLEM_BYTES 200
#define STORAGE_SECTOR_BYTES 512u

struct storage_drive {
    char name[PENSTOCK_NAME_BYTES]; /* the namespace, as in /dev */
    struct penstock_drive identity; /* as the kernel module knows it */
    char model[48];
    char serial[24];
    uint32_t lba_bytes;
};

/* An attribute that the description rests on, and its exact text. */
struct storage_fact {
    char path[128]; /* below sysfs */
    char text[PENSTOCK_NAME_BYTES];
};

struct storage_volume {
    dev_t device;
    char name[PENSTOCK_NAME_BYTES];
    bool is_array;
    struct penstock_geometry geometry;
    struct storage_drive drives[PENSTOCK_MAX_MEMBERS];
    struct storage_fact facts[PENSTOCK_MAX_GUARDS];
    unsigned fact_count;
    char problem[STORAGE_PROBLEM_BYTES];
};

/*
 * Describes the block device of a file system: an NVMe namespace, an md-raid0 array of them, or a
 * partition at either level. For anything else it returns false, with the reason in `problem`.
 */
bool storage_volume_describe(struct storage_volume *volume, const char *sysfs, dev_t device);

/* The same for the volume that holds an open file, which must be on ext4 or XFS. */
bool storage_volume_of_file(struct storage_volume *volume, int fd);

/* The same for a file, a directory or a block device. */
bool storage_volume_of_path(struct storage_volume *volume, const char *path);

/* Records why the volume cannot be used, and returns false. */
[[gnu::format(printf, 2, 3)]]
bool storage_volume_decline(struct storage_volume *volume, const char *format, ...);

#endif
