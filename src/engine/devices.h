/* The devices that the engine drives. They are settled at start, and numbered as in a request. */
#ifndef PENSTOCK_ENGINE_DEVICES_H
#define PENSTOCK_ENGINE_DEVICES_H

#include "protocol/message.h"
#include "storage/pci.h"

struct devices {
    struct pcie_topology *topology;
    unsigned opened;
    const struct pcie_device *cards[PS_MAX_DEVICES]; /* of the GPUs that were opened, else NULL */
};

/* Opens the GPUs that `list`, the value of penstock.gpus, names, and describes each in `engine`. */
struct devices devices_open(const char *list, struct ps_greeting *engine);

#endif
