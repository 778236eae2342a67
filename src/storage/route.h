/*
 * Which GPU a volume's pages should go to, and whether straight or through RAM. A measurement
 * outranks distance. This only computes, so any thread may call it.
 */
#ifndef PENSTOCK_STORAGE_ROUTE_H
#define PENSTOCK_STORAGE_ROUTE_H

#include "storage/measure.h"
#include "storage/pci_path.h"

/* Rates that differ by less than this fraction, or than their noise, count as equal. */
#define ROUTE_MARGIN 0.05

struct route_policy {
    struct pcie_set gpus; /* those allowed; empty allows all */
    bool same_socket;     /* never use a GPU that may be on another socket than a drive */
};

struct route_question {
    const struct pcie_topology *topology;
    const struct pcie_volume *volume;
    struct pcie_set gpus;                    /* those that work */
    const struct measurements *measurements; /* or NULL */
    struct route_policy policy;
    const char *obstacle; /* why this volume cannot be read peer-to-peer, or NULL */
};

struct route {
    const struct pcie_device *gpu; /* NULL if none may be used, which leaves the CPU */
    int numa_node;                 /* for threads and pinned memory; -1 if unknown */
    bool peer_to_peer;             /* else staged through RAM */
    enum pcie_distance distance;
    /* The slowest leg of each way to that GPU, and of the one taken; NULL if not measured. */
    const struct measure_sample *peer, *staged, *limit;
    struct phrase drives; /* "md0 (raid0 of nvme0n1, nvme1n1)" */
    struct phrase path;   /* "nvme0n1, nvme1n1 > switch ... > GPU ..." */
    struct phrase reason; /* one sentence, without its capital and full stop */
};

struct route route_choose(const struct route_question *question);

/* Reads GPU addresses separated by commas or spaces. "all" and "" give an empty set. */
bool route_parse_gpus(const struct pcie_topology *topology, const char *list, struct pcie_set *gpus,
                      struct phrase *problem);

/* Whether the policy's list of GPUs allows this one. */
bool route_lists(const struct route_policy *policy, const struct pcie_device *gpu);
struct phrase route_volume_text(const struct pcie_volume *volume);

#endif
