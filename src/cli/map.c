/* penstock map: where a file's bytes are on the drives. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/map.h"
#include "cli/output.h"
#include "storage/extents.h"

static const char usage[] =
    "Usage: penstock map [--json] FILE\n\n"
    "Shows the NVMe drive and the LBA of each part of a file, through partitions and md-raid0.\n"
    "Offsets and lengths are in bytes. Only parts that are \"written\" are read peer-to-peer.\n\n"
    "  --json  print one JSON object\n";

void map_print_volume(const struct storage_volume *volume)
{
    const struct penstock_geometry *geometry = &volume->geometry;

    if (volume->is_array)
        printf("%s: raid0 of %u, in chunks of %u KiB\n", volume->name, geometry->member_count,
               geometry->chunk_sectors * STORAGE_SECTOR_BYTES / 1024);
    else
        printf("%s: one drive\n", volume->name);
    for (unsigned i = 0; i < geometry->member_count; i++) {
        const struct storage_drive *drive = &volume->drives[i];

        printf("  %-10s %s  %u-byte LBAs  %s, serial %s\n", drive->name,
               drive->identity.pci_address, drive->lba_bytes, drive->model, drive->serial);
    }
}

static json_object *drive_json(const struct storage_drive *drive)
{
    json_object *object = json_object_new_object();

    json_object_object_add(object, "name", json_object_new_string(drive->name));
    json_object_object_add(object, "pci_address",
                           json_object_new_string(drive->identity.pci_address));
    json_object_object_add(object, "nsid", json_object_new_uint64(drive->identity.nsid));
    json_object_object_add(object, "lba_bytes", json_object_new_uint64(drive->lba_bytes));
    json_object_object_add(object, "model", json_object_new_string(drive->model));
    json_object_object_add(object, "serial", json_object_new_string(drive->serial));
    return object;
}

json_object *map_volume_json(const struct storage_volume *volume)
{
    uint64_t chunk_bytes = (uint64_t)volume->geometry.chunk_sectors * STORAGE_SECTOR_BYTES;
    json_object *object = json_object_new_object();
    json_object *drives = json_object_new_array();

    json_object_object_add(object, "volume", json_object_new_string(volume->name));
    json_object_object_add(object, "chunk_bytes",
                           volume->is_array ? json_object_new_uint64(chunk_bytes) : NULL);
    for (unsigned i = 0; i < volume->geometry.member_count; i++)
        json_object_array_add(drives, drive_json(&volume->drives[i]));
    json_object_object_add(object, "drives", drives);
    return object;
}

static json_object *run_json(const struct storage_run *run)
{
    json_object *object = json_object_new_object();

    json_object_object_add(object, "offset", json_object_new_uint64(run->offset));
    json_object_object_add(object, "bytes", json_object_new_uint64(run->bytes));
    json_object_object_add(object, "state", json_object_new_string(run->state));
    json_object_object_add(object, "drive",
                           run->drive ? json_object_new_string(run->drive->name) : NULL);
    json_object_object_add(object, "lba", run->drive ? json_object_new_uint64(run->lba) : NULL);
    return object;
}

static int print_json(struct storage_map *map)
{
    json_object *report = map_volume_json(map->volume);
    json_object *runs = json_object_new_array();
    struct storage_run run;
    int result;

    json_object_object_add(report, "runs", runs);
    while ((result = storage_map_next(map, &run)) > 0)
        json_object_array_add(runs, run_json(&run));
    if (result == 0)
        output_json(report);
    else
        json_object_put(report);
    return result;
}

static int print_text(struct storage_map *map)
{
    struct storage_run run;
    int result;

    map_print_volume(map->volume);
    printf("\n%14s %12s  %-10s %-10s %12s\n", "offset", "bytes", "state", "drive", "LBA");
    while ((result = storage_map_next(map, &run)) > 0) {
        printf("%14" PRIu64 " %12" PRIu64 "  ", run.offset, run.bytes);
        if (run.drive)
            printf("%-10s %-10s %12" PRIu64 "\n", run.state, run.drive->name, run.lba);
        else
            puts(run.state);
    }
    return result;
}

/* Returns NULL, or what went wrong. */
static const char *map_file(int fd, bool json)
{
    static struct storage_volume volume;
    struct storage_map map;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    if (!storage_volume_of_file(&volume, fd))
        return volume.problem;

    int error = storage_map_begin(&map, &volume, fd, 0);

    if (!error)
        error = json ? print_json(&map) : print_text(&map);
    return error ? strerror(-error) : NULL;
}

int command_map(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    int option;

    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'j')
        json = true;
    if (option != -1 || optind != argc - 1) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_USAGE;
    }

    /* Opening a FIFO would otherwise wait for a writer. */
    int fd = open(argv[optind], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const char *problem = map_file(fd, json);

    if (fd >= 0)
        close(fd);
    if (problem)
        fprintf(stderr, "penstock: cannot map \"%s\": %s\n", argv[optind], problem);
    return problem != NULL;
}
