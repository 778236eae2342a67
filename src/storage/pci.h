/*
 * The machine's PCI devices as a tree, and the block devices on them. It only reads: sysfs, and
 * configuration space where privileges allow. What cannot be read is unknown, never guessed.
 */
#ifndef PENSTOCK_STORAGE_PCI_H
#define PENSTOCK_STORAGE_PCI_H

#include <stdint.h>
#include <sys/types.h>

#include "storage/phrase.h"

#define PCIE_SET_CAPACITY 64
#define PCIE_VENDOR_NVIDIA 0x10de

enum pcie_kind {
    PCIE_OTHER,
    PCIE_ROOT_PORT,
    PCIE_SWITCH, /* its upstream port */
    PCIE_SWITCH_PORT,
    PCIE_BRIDGE,
    PCIE_DRIVE,
    PCIE_GPU,
};

enum pcie_acs {
    PCIE_ACS_UNKNOWN,
    PCIE_ACS_DIRECT,   /* peer traffic takes the shortest way */
    PCIE_ACS_REDIRECT, /* it is sent up to the root complex */
};

struct pcie_link {
    double gigatransfers;
    unsigned lanes;
};

/* Unknown is an empty string or 0, but -1 for the node and socket. */
struct pcie_device {
    char address[20]; /* "0000:3b:00.0" */
    char root[16];    /* the bus of its root complex, "0000:3a" */
    enum pcie_kind kind;
    const struct pcie_device *parent;
    char model[128];
    int numa_node, socket;
    struct pcie_link link, max_link;
    enum pcie_acs acs;
    uint16_t vendor, product;
    unsigned payload_bytes, read_request_bytes;
    char iommu[16]; /* "off", "passthrough" or "translated" */
    uint64_t bar1_bytes;
    char disk[32], serial[48], firmware[16]; /* of a drive */
};

/* In the order of the topology, without repeats. */
struct pcie_set {
    unsigned count;
    const struct pcie_device *at[PCIE_SET_CAPACITY];
};

/* A whole block device and the drives beneath it: none if they are not all on PCI. */
struct pcie_volume {
    char name[32];
    char level[16]; /* "raid0"; empty unless it is an md array */
    bool stacked;   /* on other block devices */
    bool member;    /* of another volume */
    struct pcie_set drives;
};

struct pcie_topology {
    struct phrase root;
    unsigned socket_count; /* 0 if unknown */
    unsigned device_count, device_capacity, volume_count;
    struct pcie_device *devices;
    struct pcie_volume *volumes;
};

/* `root` holds sys/ and proc/: "/", or a copy. Returns NULL and fills `problem` on failure. */
struct pcie_topology *pcie_read(const char *root, struct phrase *problem);
void pcie_free(struct pcie_topology *topology);

/* The first line of a file under the root, trimmed; empty if it cannot be read. */
[[gnu::format(printf, 2, 3)]]
struct phrase pcie_attribute(const struct pcie_topology *topology, const char *format, ...);

/* Takes an address as lspci, sysfs, nvidia-smi or CUDA spell it. NULL if there is none such. */
const struct pcie_device *pcie_find(const struct pcie_topology *topology, const char *address);

/*
 * Declares a GPU that a driver reported. If a sandbox hides it from sysfs it is added, with all
 * else unknown. NULL if that is no address. Call this before sharing the topology among threads.
 */
const struct pcie_device *pcie_add_gpu(struct pcie_topology *topology, const char *address);

/* The volume that holds a file system, from st_dev. */
struct pcie_volume pcie_volume_of(const struct pcie_topology *topology, dev_t device);

/* The PCI device behind a character device, from st_rdev, or NULL. */
const struct pcie_device *pcie_owner_of(const struct pcie_topology *topology, dev_t device);

/* False if the set is full. */
bool pcie_set_add(struct pcie_set *set, const struct pcie_device *device);
bool pcie_set_has(const struct pcie_set *set, const struct pcie_device *device);
bool pcie_set_equals(const struct pcie_set *a, const struct pcie_set *b);

#endif
