/* What pci.c and pci_volume.c share while they read a topology. */
#ifndef PENSTOCK_STORAGE_PCI_SYSFS_H
#define PENSTOCK_STORAGE_PCI_SYSFS_H

#include <glob.h>
#include <stdio.h>

#include "storage/pci.h"

#define COPY(field, text) snprintf(field, sizeof(field), "%.*s", (int)sizeof(field) - 1, text)

/* Sorted paths that match `pattern` under the root, whose own name is not a pattern. */
glob_t pcie_list(const struct pcie_topology *topology, const char *pattern);

/* The innermost PCI device that a sysfs directory lies in. */
struct pcie_device *pcie_enclosing_device(const struct pcie_topology *topology, const char *path);

/* -1 for an empty attribute. */
int pcie_number_or_unknown(struct phrase text);

/* Needs the devices, and room for a volume for each of `disks`. */
void pcie_read_volumes(struct pcie_topology *topology, const glob_t *disks);

#endif
