/* What the topology alone says about the way between devices, and what its links could carry. */
#ifndef PENSTOCK_STORAGE_PCI_PATH_H
#define PENSTOCK_STORAGE_PCI_PATH_H

#include "storage/pci.h"

/* Nearest first. */
enum pcie_distance {
    PCIE_VIA_SWITCH,
    PCIE_VIA_ROOT_COMPLEX,
    PCIE_VIA_SOCKET,  /* between two root complexes of one socket */
    PCIE_VIA_UNKNOWN, /* it may or may not cross sockets */
    PCIE_ACROSS_SOCKETS,
};

struct pcie_path {
    enum pcie_distance distance;
    unsigned switches;
    const struct pcie_device *turn;     /* the lowest device above both ends, or NULL */
    const struct pcie_device *redirect; /* a port whose ACS keeps traffic from turning there */
};

struct pcie_limit {
    double bytes_per_second;          /* 0 if no link's speed is known */
    const struct pcie_device *device; /* at the lower end of the narrowest link */
};

struct pcie_path pcie_path_between(const struct pcie_topology *topology,
                                   const struct pcie_device *drive, const struct pcie_device *gpu);

/* The longest of the drives' paths. */
struct pcie_path pcie_path_from(const struct pcie_topology *topology, const struct pcie_set *drives,
                                const struct pcie_device *gpu);

/* "nvme0n1 > switch 0000:01:00.0 > GPU 0000:06:00.0", or the way through RAM. */
struct phrase pcie_path_text(const struct pcie_topology *topology, const struct pcie_set *drives,
                             const struct pcie_device *gpu, bool through_ram);

/* What the links allow an even stripe over `drives`, to `gpu` or, if that is NULL, to RAM. */
struct pcie_limit pcie_stripe_limit(const struct pcie_topology *topology,
                                    const struct pcie_set *drives, const struct pcie_device *gpu);

/* The same, but for the drives' own links. */
struct pcie_limit pcie_shared_limit(const struct pcie_topology *topology,
                                    const struct pcie_set *drives, const struct pcie_device *gpu);

/* What the links between a device and RAM allow, in each direction. */
struct pcie_limit pcie_device_limit(const struct pcie_device *device);

bool pcie_is_below(const struct pcie_device *device, const struct pcie_device *ancestor);

/* A port's link is the one below it, and is reported for the device at its other end. */
bool pcie_has_uplink(const struct pcie_device *device);

/* The best that both ends of a device's link support. */
struct pcie_link pcie_link_possible(const struct pcie_device *device);

/* As negotiated, except that a GPU, whose link slows down when idle, counts at full speed. */
struct pcie_link pcie_link_in_use(const struct pcie_device *device);

/* After line coding; packet headers take another tenth or more. */
double pcie_link_rate(struct pcie_link link);

const char *pcie_kind_name(enum pcie_kind kind);
struct phrase pcie_link_text(struct pcie_link link);       /* "8 GT/s x4" */
struct phrase pcie_name(const struct pcie_device *device); /* "nvme0n1", "GPU 0000:06:00.0" */
struct phrase pcie_names(const struct pcie_set *devices);

#endif
