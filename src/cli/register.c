/* penstock register: tells the kernel module about a volume. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libnvme.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/map.h"
#include "cli/output.h"
#include "storage/p2p.h"

static const char usage[] =
    "Usage: penstock register [--remove | --status] [--json] PATH\n\n"
    "Allows peer-to-peer reads from a volume, until the next boot or until the volume changes.\n"
    "PATH is its block device, or any file or directory on it. Nothing is written to the "
    "drives.\n\n"
    "  --remove  withdraw the registration\n"
    "  --status  show what has been read from each drive; this alone does not need root\n"
    "  --json    print one JSON object\n";

enum action {
    REGISTER,
    REMOVE,
    STATUS,
};

static int identify(const struct storage_drive *drive, struct nvme_id_ns *namespace)
{
    char path[PENSTOCK_NAME_BYTES + 8];

    snprintf(path, sizeof(path), "/dev/%s", drive->name);

    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return -errno;

    int status = nvme_identify_ns(fd, drive->identity.nsid, namespace);
    int error = status < 0 ? -errno : status > 0 ? -EIO : 0;

    close(fd);
    return error;
}

/* A drive would write each block's metadata too, and the module gives it no place for that. */
static bool check_format(struct storage_volume *volume, const struct storage_drive *drive)
{
    alignas(PENSTOCK_UNIT) struct nvme_id_ns namespace = {};
    int error = identify(drive, &namespace);
    __u8 format;

    if (error)
        return storage_volume_decline(volume, "could not identify /dev/%s: %s", drive->name,
                                      strerror(-error));
    nvme_id_ns_flbas_to_lbaf_inuse(namespace.flbas, &format);
    if (namespace.lbaf[format].ms != 0)
        return storage_volume_decline(
            volume, "%s is formatted with metadata in each block, which is not supported",
            drive->name);
    return true;
}

static bool register_volume(int module, struct storage_volume *volume)
{
    if (geteuid() != 0)
        return storage_volume_decline(volume, "%s", storage_p2p_explain(-EPERM));
    for (unsigned i = 0; i < volume->geometry.member_count; i++)
        if (!check_format(volume, &volume->drives[i]))
            return false;

    int error = storage_p2p_register(module, volume);

    if (error == -ENODEV || error == -ESTALE || error == -EBUSY)
        return storage_volume_decline(volume, "%s or one of its drives is changing: try again",
                                      volume->name);
    if (error == -ENOSPC)
        return storage_volume_decline(volume, "%u volumes are registered, which is the limit",
                                      PENSTOCK_MAX_VOLUMES);
    return !error || storage_volume_decline(volume, "%s", storage_p2p_explain(error));
}

static void print_json(const struct storage_volume *volume, const struct penstock_status *status)
{
    json_object *report = map_volume_json(volume);
    json_object *drives = json_object_object_get(report, "drives");

    for (unsigned i = 0; i < volume->geometry.member_count; i++) {
        const struct penstock_counters *counters = &status->members[i];
        json_object *drive = json_object_array_get_idx(drives, i);

        json_object_object_add(drive, "commands", json_object_new_uint64(counters->commands));
        json_object_object_add(drive, "bytes", json_object_new_uint64(counters->bytes));
        json_object_object_add(drive, "errors", json_object_new_uint64(counters->errors));
        json_object_object_add(drive, "in_flight", json_object_new_uint64(counters->in_flight));
    }
    output_json(report);
}

static void print_counters(const struct storage_volume *volume,
                           const struct penstock_status *status)
{
    printf("%-10s %12s %16s %8s %10s\n", "drive", "commands", "bytes", "errors", "in flight");
    for (unsigned i = 0; i < volume->geometry.member_count; i++) {
        const struct penstock_counters *counters = &status->members[i];

        printf("%-10s %12llu %16llu %8llu %10llu\n", volume->drives[i].name, counters->commands,
               counters->bytes, counters->errors, counters->in_flight);
    }
}

static bool report(int module, struct storage_volume *volume, enum action action, bool json)
{
    struct penstock_status status;
    int error = storage_p2p_status(module, volume->device, &status);

    if (error)
        return storage_volume_decline(volume, "%s", storage_p2p_explain(error));
    if (json) {
        print_json(volume, &status);
    } else if (action == STATUS) {
        print_counters(volume, &status);
    } else {
        fputs("Registered ", stdout);
        map_print_volume(volume);
    }
    return true;
}

static bool act(const char *path, struct storage_volume *volume, enum action action, bool json)
{
    /* A volume that has turned into something unsupported can still be removed. */
    if (!storage_volume_of_path(volume, path) && !(action == REMOVE && volume->device))
        return false;
    volume->problem[0] = '\0';

    int module = storage_p2p_open();

    if (module < 0)
        return storage_volume_decline(volume, "%s", storage_p2p_explain(module));
    if (action != REMOVE)
        return (action == STATUS || register_volume(module, volume)) &&
               report(module, volume, action, json);

    int error = storage_p2p_unregister(module, volume->device);

    if (error == -ENODEV)
        return storage_volume_decline(volume, "%s is not registered", volume->name);
    return !error || storage_volume_decline(volume, "%s", storage_p2p_explain(error));
}

int command_register(int argc, char **argv)
{
    static const struct option options[] = {{"remove", no_argument, NULL, REMOVE},
                                            {"status", no_argument, NULL, STATUS},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct storage_volume volume;
    enum action action = REGISTER;
    bool json = false;
    int option;

    while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
        if (option == 'j')
            json = true;
        else if ((option == REMOVE || option == STATUS) && action == REGISTER)
            action = option;
        else
            break;
    }
    if (option != -1 || optind != argc - 1) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_USAGE;
    }
    if (act(argv[optind], &volume, action, json))
        return 0;
    fprintf(stderr, "penstock: \"%s\": %s\n", argv[optind], volume.problem);
    return 1;
}
