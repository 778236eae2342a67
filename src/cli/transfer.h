/*
 * The things that `penstock bandwidth` times. Each keeps numbered slots of requests in flight.
 * A failure ends the program with a message, and what they hold lasts until it ends.
 */
#ifndef PENSTOCK_CLI_TRANSFER_H
#define PENSTOCK_CLI_TRANSFER_H

#include "storage/measure.h"

#define TRANSFER_ALIGNMENT 4096

/* Requests take turns in a buffer of this size. Nothing reads it, so they may overlap. */
#define TRANSFER_BUFFER_BYTES (64 << 20)
#define TRANSFER_MAX_SLOTS 4096

struct transfer {
    /* Starts a request of the point's series and size. */
    void (*start)(struct transfer *transfer, const struct measure_sample *point, unsigned slot);
    /* Waits for a request to end, and returns its slot. */
    unsigned (*finish)(struct transfer *transfer);
};

/* Adds CUDA's devices to both. Returns why there are none, if so. */
struct phrase transfer_find_gpus(struct pcie_topology *topology, struct pcie_set *gpus);

/* Copies between RAM and one of those GPUs. NULL, and a problem, if it cannot be used. */
struct transfer *transfer_open_gpu(const struct pcie_device *gpu, struct phrase *problem);

/* A device's memory, for drives to write into. */
struct transfer_target {
    int dmabuf;
    void *owner;
    void (*copy)(void *owner, void *host, size_t bytes, bool inwards); /* at its start */
};

/* From an open GPU, or from a dma-heap. Each returns a problem, or an empty phrase. */
struct phrase transfer_export_gpu(struct transfer *transfer, struct transfer_target *target);
struct phrase transfer_export_heap(const char *heap, struct transfer_target *target);

struct source;

/* Reads to RAM, and to a target once a trial has arrived. NULL, and a problem, if they fail. */
struct transfer *transfer_open_reads(struct source *source, struct phrase *problem);
struct transfer *transfer_open_peer(struct source *source, const struct transfer_target *target,
                                    struct phrase *problem);

/* Resident memory, on a NUMA node unless that is -1. */
char *transfer_allocate(size_t bytes, int numa_node);

static inline size_t transfer_offset(unsigned slot, uint32_t request_bytes)
{
    return (size_t)(slot % (TRANSFER_BUFFER_BYTES / request_bytes)) * request_bytes;
}

#endif
