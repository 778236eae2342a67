#include "storage/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kmod/raid0.h"

/* A block device, by the name that sysfs lists it under. */
struct block {
    char name[PENSTOCK_NAME_BYTES];
};

struct survey {
    const char *sysfs;
    struct storage_volume *volume;
    char text[64]; /* the attribute that was read last */
};

bool storage_volume_decline(struct storage_volume *volume, const char *format, ...)
{
    va_list arguments;

    if (volume->problem[0])
        return false;
    va_start(arguments, format);
    vsnprintf(volume->problem, sizeof(volume->problem), format, arguments);
    va_end(arguments);
    return false;
}

static void copy_trimmed(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\n'))
        length--;
    memmove(to, text, length);
    to[length] = '\0';
}

static void locate(const struct survey *survey, char path[PATH_MAX], const char *device,
                   const char *attribute)
{
    snprintf(path, PATH_MAX, "%s/class/block/%s/%s", survey->sysfs, device, attribute);
}

/* Returns the exact text, which is empty if there is no such attribute. */
static const char *read_exactly(struct survey *survey, const char *device, const char *attribute)
{
    char path[PATH_MAX];

    locate(survey, path, device, attribute);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, survey->text, sizeof(survey->text) - 1);

    if (fd >= 0)
        close(fd);
    survey->text[got < 0 ? 0 : got] = '\0';
    return survey->text;
}

static const char *read_text(struct survey *survey, const char *device, const char *attribute)
{
    copy_trimmed(survey->text, sizeof(survey->text), read_exactly(survey, device, attribute));
    return survey->text;
}

/* Reads an attribute that must be there, and notes it for the module to watch. */
static const char *read_fact(struct survey *survey, const char *device, const char *attribute)
{
    struct storage_volume *volume = survey->volume;
    struct storage_fact *fact = &volume->facts[volume->fact_count++];

    snprintf(fact->path, sizeof(fact->path), "class/block/%s/%s", device, attribute);
    snprintf(fact->text, sizeof(fact->text), "%.31s", read_exactly(survey, device, attribute));
    if (!fact->text[0])
        storage_volume_decline(volume, "could not read %s/%s", survey->sysfs, fact->path);
    copy_trimmed(survey->text, sizeof(survey->text), fact->text);
    return survey->text;
}

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

/* The block device that a path in sysfs leads to. Its name is empty if there is none. */
static struct block follow(const char *path)
{
    struct block block = {""};
    char target[PATH_MAX];

    if (realpath(path, target))
        copy_trimmed(block.name, sizeof(block.name), strrchr(target, '/') + 1);
    return block;
}

static struct block follow_attribute(struct survey *survey, const char *device, const char *link)
{
    char path[PATH_MAX];

    locate(survey, path, device, link);
    return follow(path);
}

static bool is_partition(struct survey *survey, struct block block)
{
    return read_text(survey, block.name, "partition")[0];
}

static bool decline_other_kind(struct survey *survey, const char *name)
{
    const char *uuid = read_text(survey, name, "dm/uuid");
    const char *kind = strncmp(uuid, "LVM-", 4) == 0     ? "an LVM volume"
                       : strncmp(uuid, "CRYPT-", 6) == 0 ? "a dm-crypt device"
                       : strncmp(name, "dm-", 3) == 0    ? "a device-mapper device"
                       : strncmp(name, "md", 2) == 0     ? "an array within an array"
                                                         : NULL;

    if (kind)
        return storage_volume_decline(survey->volume, "%s is %s, which is not supported", name,
                                      kind);
    return storage_volume_decline(survey->volume, "%s is not an NVMe drive", name);
}

static bool is_on_pcie(struct survey *survey, const char *disk)
{
    return strcmp(read_text(survey, disk, "device/transport"), "pcie") == 0;
}

/* A multipath head takes no commands itself: nvme0n1 passes them to a hidden nvme0c*n1. */
static struct block find_pcie_path(struct survey *survey, struct block namespace)
{
    const char *suffix = strrchr(namespace.name, 'n');
    struct block found = {""};
    char pattern[PATH_MAX];
    glob_t paths;

    if (is_on_pcie(survey, namespace.name))
        return namespace;
    snprintf(pattern, sizeof(pattern), "%s/class/block/%.*sc*%s", survey->sysfs,
             (int)(suffix - namespace.name), namespace.name, suffix);
    if (glob(pattern, 0, NULL, &paths) != 0)
        return found;
    for (size_t i = 0; i < paths.gl_pathc && !found.name[0]; i++) {
        struct block path = follow(paths.gl_pathv[i]);

        if (is_on_pcie(survey, path.name))
            found = path;
    }
    globfree(&paths);
    return found;
}

#define READ_INTO(field, device, attribute) \
    copy_trimmed(field, sizeof(field), read_text(survey, device, attribute))

static bool describe_drive(struct survey *survey, struct block namespace,
                           struct storage_drive *drive)
{
    if (strncmp(namespace.name, "nvme", 4) != 0)
        return decline_other_kind(survey, namespace.name);

    struct block path = find_pcie_path(survey, namespace);

    if (!path.name[0])
        return storage_volume_decline(survey->volume, "%s is not attached by PCIe", namespace.name);
    memcpy(drive->name, namespace.name, sizeof(drive->name));
    memcpy(drive->identity.disk, path.name, sizeof(drive->identity.disk));
    READ_INTO(drive->identity.pci_address, path.name, "device/address");
    READ_INTO(drive->model, path.name, "device/model");
    READ_INTO(drive->serial, path.name, "device/serial");
    drive->identity.nsid = (uint32_t)number(read_fact(survey, path.name, "nsid"));
    drive->lba_bytes = (uint32_t)number(read_text(survey, path.name, "queue/logical_block_size"));
    if (drive->lba_bytes < STORAGE_SECTOR_BYTES || drive->lba_bytes > PENSTOCK_UNIT)
        return storage_volume_decline(survey->volume, "%s has blocks of %u bytes, not 512 to 4096",
                                      drive->name, drive->lba_bytes);
    return true;
}

static bool describe_member(struct survey *survey, const char *array, unsigned slot)
{
    struct penstock_geometry *geometry = &survey->volume->geometry;
    char attribute[32];

    snprintf(attribute, sizeof(attribute), "md/rd%u/offset", slot);
    geometry->members[slot].start = number(read_fact(survey, array, attribute));
    snprintf(attribute, sizeof(attribute), "md/rd%u/size", slot);

    uint64_t sectors = number(read_text(survey, array, attribute)) * 1024 / STORAGE_SECTOR_BYTES;

    geometry->members[slot].sectors = sectors - sectors % geometry->chunk_sectors;
    snprintf(attribute, sizeof(attribute), "md/rd%u/block", slot);

    struct block member = follow_attribute(survey, array, attribute);

    /* This cannot move while the array holds it, so it needs no watching. */
    if (is_partition(survey, member)) {
        geometry->members[slot].start += number(read_text(survey, member.name, "start"));
        member = follow_attribute(survey, member.name, "..");
    }
    return describe_drive(survey, member, &survey->volume->drives[slot]);
}

/* The layout matters only if a second zone has several members. */
static bool settle_layout(struct survey *survey, const char *array)
{
    struct penstock_geometry *geometry = &survey->volume->geometry;
    uint64_t layout = number(read_fact(survey, array, "md/layout"));
    struct raid0_zone zone = {};

    raid0_next_zone(geometry, &zone);
    raid0_next_zone(geometry, &zone);
    if (zone.width < 2)
        return true;
    if (layout != PENSTOCK_LAYOUT_ORIGINAL && layout != PENSTOCK_LAYOUT_ALTERNATE)
        return storage_volume_decline(survey->volume,
                                      "%s has members of different sizes and does not record its "
                                      "layout: see \"RAID0\" in md(4)",
                                      array);
    geometry->layout = (uint32_t)layout;
    return true;
}

static bool describe_array(struct survey *survey, const char *array)
{
    struct storage_volume *volume = survey->volume;
    struct penstock_geometry *geometry = &volume->geometry;

    if (strcmp(read_fact(survey, array, "md/reshape_position"), "none") != 0)
        return storage_volume_decline(volume, "%s is being reshaped", array);
    if (strcmp(read_fact(survey, array, "md/level"), "raid0") != 0)
        return storage_volume_decline(volume, "%s is %s, and only raid0 is supported", array,
                                      survey->text);

    uint64_t members = number(read_fact(survey, array, "md/raid_disks"));
    uint64_t chunk_bytes = number(read_fact(survey, array, "md/chunk_size"));

    if (members == 0 || members > PENSTOCK_MAX_MEMBERS || chunk_bytes < STORAGE_SECTOR_BYTES)
        return storage_volume_decline(volume, "%s must be running, with at most %u members", array,
                                      PENSTOCK_MAX_MEMBERS);
    volume->is_array = true;
    geometry->member_count = (uint32_t)members;
    geometry->chunk_sectors = (uint32_t)(chunk_bytes / STORAGE_SECTOR_BYTES);
    for (unsigned slot = 0; slot < members; slot++)
        if (!describe_member(survey, array, slot))
            return false;
    return settle_layout(survey, array);
}

bool storage_volume_describe(struct storage_volume *volume, const char *sysfs, dev_t device)
{
    struct survey survey = {.sysfs = sysfs, .volume = volume};
    struct penstock_geometry *geometry = &volume->geometry;
    char path[PATH_MAX];

    memset(volume, 0, sizeof(*volume));
    volume->device = device;
    snprintf(path, sizeof(path), "%s/dev/block/%u:%u", sysfs, major(device), minor(device));

    struct block disk = follow(path);

    if (!disk.name[0])
        return storage_volume_decline(volume, "there is no block device %u:%u in %s", major(device),
                                      minor(device), sysfs);
    memcpy(volume->name, disk.name, sizeof(volume->name));
    /* Any attribute goes with its device, before another can get the number. */
    read_fact(&survey, disk.name, "dev");
    if (is_partition(&survey, disk)) {
        geometry->start = number(read_text(&survey, disk.name, "start"));
        disk = follow_attribute(&survey, disk.name, "..");
    }

    geometry->layout = PENSTOCK_LAYOUT_ORIGINAL;
    if (read_text(&survey, disk.name, "md/level")[0])
        return describe_array(&survey, disk.name) && !volume->problem[0];
    geometry->member_count = 1;
    geometry->chunk_sectors = 1;
    geometry->members[0].sectors = number(read_text(&survey, disk.name, "size"));
    return describe_drive(&survey, disk, &volume->drives[0]) && !volume->problem[0];
}

static const char *file_system_name(long magic)
{
    switch (magic) {
    case BTRFS_SUPER_MAGIC:
        return "btrfs";
    case TMPFS_MAGIC:
        return "tmpfs";
    case OVERLAYFS_SUPER_MAGIC:
        return "overlayfs";
    case NFS_SUPER_MAGIC:
        return "NFS";
    case V9FS_MAGIC:
        return "9p";
    default:
        return "of another type";
    }
}

bool storage_volume_of_file(struct storage_volume *volume, int fd)
{
    struct statfs file_system;
    struct stat status;

    memset(volume, 0, sizeof(*volume));
    if (fstat(fd, &status) != 0 || fstatfs(fd, &file_system) != 0)
        return storage_volume_decline(volume, "%s", strerror(errno));
    if (S_ISBLK(status.st_mode))
        return storage_volume_describe(volume, STORAGE_SYSFS, status.st_rdev);
    if (file_system.f_type != EXT4_SUPER_MAGIC && file_system.f_type != XFS_SUPER_MAGIC)
        return storage_volume_decline(volume, "the file system is %s, not ext4 or XFS",
                                      file_system_name(file_system.f_type));
    return storage_volume_describe(volume, STORAGE_SYSFS, status.st_dev);
}

bool storage_volume_of_path(struct storage_volume *volume, const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);

    if (fd < 0) {
        memset(volume, 0, sizeof(*volume));
        return storage_volume_decline(volume, "%s", strerror(errno));
    }

    bool described = storage_volume_of_file(volume, fd);

    close(fd);
    return described;
}
