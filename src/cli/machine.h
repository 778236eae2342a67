/*
 * The machine that topology, bandwidth and doctor describe. Bad input ends the program with a
 * message and EXIT_USAGE.
 */
#ifndef PENSTOCK_CLI_MACHINE_H
#define PENSTOCK_CLI_MACHINE_H

#include "cli/options.h"
#include "storage/route.h"

struct machine {
    struct pcie_topology *topology;
    struct pcie_set gpus;  /* those that work; in a copied tree, all */
    struct phrase no_cuda; /* why CUDA has none, if so */
    const char *heap;      /* a dma-heap whose device is the only GPU, or NULL */
    struct route_policy policy;
};

struct machine machine_open(const struct options *options);
struct pcie_topology *machine_read_topology(const struct options *options);

/* NULL if `file` is. */
struct measurements *machine_load(const struct machine *machine, const char *file);

#endif
