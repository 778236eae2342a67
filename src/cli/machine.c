#include "cli/machine.h"

#include <err.h>
#include <stddef.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/transfer.h"

static const struct pcie_device *heap_owner(const struct pcie_topology *topology, const char *heap)
{
    struct stat status;

    if (stat(heap, &status) != 0)
        err(EXIT_USAGE, "cannot use \"%s\"", heap);

    const struct pcie_device *owner =
        S_ISCHR(status.st_mode) ? pcie_owner_of(topology, status.st_rdev) : NULL;
    if (!owner)
        errx(EXIT_USAGE, "\"%s\" is not a dma-heap of a PCI device", heap);
    return owner;
}

struct pcie_topology *machine_read_topology(const struct options *options)
{
    struct phrase problem;
    struct pcie_topology *topology = pcie_read(options->root ? options->root : "/", &problem);

    if (!topology)
        errx(EXIT_USAGE, "%s", problem.text);
    if (options->heap)
        pcie_add_gpu(topology, heap_owner(topology, options->heap)->address);
    return topology;
}

struct machine machine_open(const struct options *options)
{
    struct machine machine = {.topology = machine_read_topology(options),
                              .heap = options->heap,
                              .policy.same_socket = options->same_socket};
    struct phrase problem;

    if (options->heap)
        pcie_set_add(&machine.gpus, heap_owner(machine.topology, options->heap));
    else if (!options->root)
        machine.no_cuda = transfer_find_gpus(machine.topology, &machine.gpus);
    for (unsigned i = 0; options->root && i < machine.topology->device_count; i++)
        if (machine.topology->devices[i].kind == PCIE_GPU)
            pcie_set_add(&machine.gpus, &machine.topology->devices[i]);
    if (options->gpus &&
        !route_parse_gpus(machine.topology, options->gpus, &machine.policy.gpus, &problem))
        errx(EXIT_USAGE, "%s", problem.text);
    return machine;
}

struct measurements *machine_load(const struct machine *machine, const char *file)
{
    struct phrase problem;
    struct measurements *loaded = file ? measure_load(file, machine->topology, &problem) : NULL;

    if (file && !loaded)
        errx(EXIT_USAGE, "%s", problem.text);
    return loaded;
}
