/* The block devices in a topology, and the drives beneath each. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "storage/pci_sysfs.h"

#define MAX_STACKING 8

/* The whole disk of a block device's sysfs directory, which may be a partition's. */
static struct phrase disk_name(const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return phrase_of("%s", basename(path));
    if (access(phrase_of("%s/partition", real).text, F_OK) == 0)
        *strrchr(real, '/') = '\0';
    return phrase_of("%s", basename(real));
}

/* A multipath namespace is on no bus; its hidden first path, nvme0c1n1 for nvme0n1, is. */
static struct pcie_device *controller_of(const struct pcie_topology *topology, const char *disk)
{
    unsigned subsystem, namespace;
    struct pcie_device *device = pcie_enclosing_device(
        topology, phrase_of("%s/sys/block/%s", topology->root.text, disk).text);

    if (device || sscanf(disk, "nvme%un%u", &subsystem, &namespace) != 2)
        return device;

    glob_t paths =
        pcie_list(topology, phrase_of("sys/block/nvme%uc*n%u", subsystem, namespace).text);
    if (paths.gl_pathc > 0)
        device = pcie_enclosing_device(topology, paths.gl_pathv[0]);
    globfree(&paths);
    return device;
}

static void describe_drive(const struct pcie_topology *topology, struct pcie_device *drive,
                           const char *disk)
{
    struct phrase model = pcie_attribute(topology, "sys/block/%s/device/model", disk);

    drive->kind = PCIE_DRIVE;
    if (drive->disk[0])
        return;
    COPY(drive->disk, disk);
    COPY(drive->serial, pcie_attribute(topology, "sys/block/%s/device/serial", disk).text);
    COPY(drive->firmware, pcie_attribute(topology, "sys/block/%s/device/firmware_rev", disk).text);
    if (model.text[0])
        COPY(drive->model, model.text);
}

/* Adds the drives beneath `disk`. False if one of them is not on PCI. */
static bool collect_drives(const struct pcie_topology *topology, const char *disk, unsigned depth,
                           struct pcie_set *drives)
{
    struct pcie_device *drive = controller_of(topology, disk);

    if (drive) {
        describe_drive(topology, drive, disk);
        return pcie_set_add(drives, drive);
    }

    glob_t members = pcie_list(topology, phrase_of("sys/block/%s/slaves/*", disk).text);
    bool complete = members.gl_pathc > 0 && depth < MAX_STACKING;
    for (size_t i = 0; complete && i < members.gl_pathc; i++)
        complete = collect_drives(topology, disk_name(members.gl_pathv[i]).text, depth + 1, drives);
    globfree(&members);
    return complete;
}

static struct pcie_volume *find_volume(const struct pcie_topology *topology, const char *name)
{
    for (unsigned i = 0; i < topology->volume_count; i++)
        if (strcmp(topology->volumes[i].name, name) == 0)
            return &topology->volumes[i];
    return NULL;
}

void pcie_read_volumes(struct pcie_topology *topology, const glob_t *disks)
{
    for (size_t i = 0; i < disks->gl_pathc; i++) {
        const char *disk = basename(disks->gl_pathv[i]);
        struct pcie_volume volume = {};

        if (pcie_number_or_unknown(pcie_attribute(topology, "sys/block/%s/hidden", disk)) == 1 ||
            !collect_drives(topology, disk, 0, &volume.drives))
            continue;
        COPY(volume.name, disk);
        COPY(volume.level, pcie_attribute(topology, "sys/block/%s/md/level", disk).text);
        volume.stacked = !controller_of(topology, disk);
        topology->volumes[topology->volume_count++] = volume;
    }

    glob_t members = pcie_list(topology, "sys/block/*/slaves/*");
    for (size_t i = 0; i < members.gl_pathc; i++) {
        struct pcie_volume *member = find_volume(topology, disk_name(members.gl_pathv[i]).text);

        if (member)
            member->member = true;
    }
    globfree(&members);
}

struct pcie_volume pcie_volume_of(const struct pcie_topology *topology, dev_t device)
{
    struct phrase name = disk_name(
        phrase_of("%s/sys/dev/block/%u:%u", topology->root.text, major(device), minor(device))
            .text);
    const struct pcie_volume *known = find_volume(topology, name.text);
    struct pcie_volume other = {};

    COPY(other.name, name.text);
    return known ? *known : other;
}
