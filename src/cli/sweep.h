/* Which points to measure, and measuring them. */
#ifndef PENSTOCK_CLI_SWEEP_H
#define PENSTOCK_CLI_SWEEP_H

#include "cli/findings.h"
#include "cli/machine.h"
#include "cli/source.h"

#define SWEEP_ROUNDS 5

/* What this machine can do. */
struct sweep_rig {
    struct pcie_set gpus;
    struct transfer *copies[PCIE_SET_CAPACITY]; /* for each of `gpus` */
    struct transfer *peers[PCIE_SET_CAPACITY];  /* likewise; NULL without peer-to-peer */
    struct source *source;                      /* NULL without a path */
    struct transfer *reads;                     /* NULL if the source cannot be read */
    struct phrase obstacle;                     /* to peer-to-peer reads of the source */
};

/* With `largest_only`, the default sizes are not swept. */
struct measurements *sweep_run(const struct pcie_topology *topology, const struct sweep_rig *rig,
                               const struct options *options, bool largest_only);

#endif
