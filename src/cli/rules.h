/* The doctor's rules. They see a topology and measurements, and never touch the machine. */
#ifndef PENSTOCK_CLI_RULES_H
#define PENSTOCK_CLI_RULES_H

#include "cli/findings.h"
#include "storage/route.h"

/* Packet headers leave 75 to 90% of a link's rate, so a link this busy is full. */
#define RULES_FULL_LINK 0.7

/* From the topology alone: the links above one device, and the way that a volume's pages take. */
void rules_check_links(struct findings *findings, const struct pcie_device *device);
void rules_check_way(struct findings *findings, const struct route_question *question,
                     const struct route *route);

/* From measurements. */
void rules_check_volume_rates(struct findings *findings, const struct route_question *question,
                              const struct route *route);
void rules_check_gpu_rates(struct findings *findings, const struct measurements *measurements,
                           const struct pcie_device *gpu);

#define RULES_INCOMPARABLE "\"%s\" has none of these paths, sizes and depths to compare with"

/* False if the two have no point in common. */
bool rules_compare(struct findings *findings, const struct measurements *before,
                   const struct measurements *after);

#endif
