#include "storage/extents.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "kmod/raid0.h"

int storage_map_begin(struct storage_map *map, const struct storage_volume *volume, int fd,
                      uint64_t offset)
{
    struct fsxattr attributes;
    struct stat status;

    if (fstat(fd, &status) != 0 || ioctl(fd, FS_IOC_FSGETXATTR, &attributes) != 0)
        return -errno;
    *map = (struct storage_map){
        .volume = volume, .fd = fd, .offset = offset, .size = (uint64_t)status.st_size};
    return attributes.fsx_xflags & FS_XFLAG_REALTIME ? -EOPNOTSUPP : 0;
}

static int fetch_extents(struct storage_map *map)
{
    union {
        struct fiemap header;
        char bytes[sizeof(struct fiemap) + sizeof(map->extents)];
    } request = {.bytes = {}};

    request.header.fm_start = map->offset;
    request.header.fm_length = map->size - map->offset;
    request.header.fm_extent_count = STORAGE_EXTENTS_AT_ONCE;
    if (ioctl(map->fd, FS_IOC_FIEMAP, &request) != 0)
        return -errno;
    map->next = 0;
    map->count = request.header.fm_mapped_extents;
    memcpy(map->extents, request.bytes + sizeof(struct fiemap), sizeof(map->extents));
    return 0;
}

/* NULL for a plain, written extent. */
static const char *unusual_state(uint32_t flags)
{
    if (flags & FIEMAP_EXTENT_DELALLOC)
        return "delayed";
    if (flags & FIEMAP_EXTENT_UNWRITTEN)
        return "unwritten";
    if (flags & FIEMAP_EXTENT_SHARED)
        return "shared";
    return flags & ~(FIEMAP_EXTENT_LAST | FIEMAP_EXTENT_MERGED) ? "encoded" : NULL;
}

static int place_run(const struct storage_map *map, const struct fiemap_extent *extent,
                     struct storage_run *run)
{
    uint64_t into = run->offset - extent->fe_logical;

    run->bytes = MIN(run->bytes, extent->fe_length - into);
    run->state = unusual_state(extent->fe_flags);
    if (run->state)
        return 0;

    struct raid0_place place =
        raid0_locate(&map->volume->geometry, (extent->fe_physical + into) / STORAGE_SECTOR_BYTES);

    if (place.sectors == 0)
        return -ERANGE;
    run->state = "written";
    run->bytes = MIN(run->bytes, place.sectors * STORAGE_SECTOR_BYTES);
    run->drive = &map->volume->drives[place.member];
    run->lba = place.sector * STORAGE_SECTOR_BYTES / run->drive->lba_bytes;
    return 0;
}

int storage_map_next(struct storage_map *map, struct storage_run *run)
{
    if (map->offset >= map->size)
        return 0;

    int error = map->next == map->count ? fetch_extents(map) : 0;

    if (error)
        return error;

    const struct fiemap_extent *extent = map->count > 0 ? &map->extents[map->next] : NULL;

    *run = (struct storage_run){
        .offset = map->offset, .bytes = map->size - map->offset, .state = "hole"};
    if (extent && extent->fe_logical > map->offset)
        run->bytes = MIN(run->bytes, extent->fe_logical - map->offset);
    else if (extent)
        error = place_run(map, extent, run);
    map->offset += run->bytes;
    if (extent && map->offset >= extent->fe_logical + extent->fe_length)
        map->next++;
    return error ? error : 1;
}
