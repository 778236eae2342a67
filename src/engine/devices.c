#include "engine/devices.h"

#include <stdio.h>
#include <string.h>

#include "engine/gpu.h"
#include "engine/host.h"
#include "engine/pulse.h"
#include "storage/route.h"

#define SEPARATORS ", \t\n"

/* Unlike a pcie_set, it may hold a card twice. */
struct cards {
    unsigned count;
    const struct pcie_device *at[PS_MAX_GPUS];
};

/* Without sysfs the GPUs still work, and nothing is known of where they are. */
static struct pcie_topology *read_topology(void)
{
    static struct pcie_device gpus[PS_MAX_GPUS];
    static struct pcie_topology unknown = {.devices = gpus, .device_capacity = PS_MAX_GPUS};
    struct phrase problem;
    struct pcie_topology *topology = pcie_read("/", &problem);

    if (!topology)
        host_log("the PCIe topology is unknown: %s", problem.text);
    return topology ? topology : &unknown;
}

static void add_card(struct cards *cards, const struct pcie_device *card)
{
    if (card && cards->count < PS_MAX_GPUS)
        cards->at[cards->count++] = card;
    else if (card)
        host_log("GPU %s is left out: at most %u are used", card->address, PS_MAX_GPUS);
}

static bool parse_list(const struct pcie_topology *topology, const char *list,
                       const struct cards *present, struct cards *listed, struct phrase *problem)
{
    if (!list[strspn(list, SEPARATORS)])
        list = "all";
    for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
        struct pcie_set named;

        length = strcspn(list, SEPARATORS);
        if (!route_parse_gpus(topology, phrase_of("%.*s", (int)length, list).text, &named, problem))
            return false;
        if (named.count > 0)
            add_card(listed, named.at[0]);
        for (unsigned i = 0; named.count == 0 && i < present->count; i++)
            add_card(listed, present->at[i]);
    }
    return true;
}

static unsigned times_listed(const struct cards *listed, unsigned index)
{
    unsigned times = 1;

    for (unsigned i = 0; i < listed->count; i++)
        times += i != index && listed->at[i] == listed->at[index];
    return times;
}

static bool is_set_aside(const char *address, struct ps_device_info *info)
{
    for (uint32_t i = 0; i < vitals->set_aside_count; i++) {
        if (strcmp(vitals->set_aside[i].address, address) == 0) {
            memcpy(info->problem, vitals->set_aside[i].text, sizeof(info->problem));
            return true;
        }
    }
    return false;
}

static bool open_card(unsigned device, int ordinal, struct ps_device_info *info)
{
    memcpy(vitals->addresses[device], info->address, sizeof(info->address));
    pulse_choose_gpu(device);
    return !is_set_aside(info->address, info) && gpu_open(device, ordinal, info);
}

struct devices devices_open(const char *list, struct ps_greeting *engine)
{
    struct devices devices = {.topology = read_topology()};
    struct ps_device_info *first = &engine->devices[PS_DEVICE_GPU];
    const struct pcie_device *by_ordinal[PCIE_SET_CAPACITY] = {};
    struct cards present = {};
    struct cards listed = {};
    struct phrase problem;
    char address[PS_ADDRESS_BYTES];

    engine->device_count = PS_DEVICE_GPU + 1;
    if (is_set_aside(vitals->addresses[PS_ALL_GPUS], first))
        return devices;
    for (int i = 0; i < PCIE_SET_CAPACITY && gpu_find(i, address, first); i++) {
        by_ordinal[i] = pcie_add_gpu(devices.topology, address);
        add_card(&present, by_ordinal[i]);
    }
    if (!parse_list(devices.topology, list, &present, &listed, &problem))
        snprintf(first->problem, sizeof(first->problem), "penstock.gpus: %.180s", problem.text);
    else if (listed.count == 0 && !first->problem[0])
        snprintf(first->problem, sizeof(first->problem), "CUDA reports no device");
    if (first->problem[0])
        return devices;

    engine->device_count = PS_DEVICE_GPU + listed.count;
    for (unsigned i = 0; i < listed.count; i++) {
        struct ps_device_info *info = &first[i];
        int ordinal = 0;

        while (ordinal < PCIE_SET_CAPACITY && by_ordinal[ordinal] != listed.at[i])
            ordinal++;
        snprintf(info->address, sizeof(info->address), "%s", listed.at[i]->address);
        if (ordinal == PCIE_SET_CAPACITY)
            snprintf(info->problem, sizeof(info->problem),
                     "penstock.gpus: CUDA does not report GPU %s", listed.at[i]->address);
        else if (open_card(PS_DEVICE_GPU + i, ordinal, info))
            devices.cards[PS_DEVICE_GPU + i] = listed.at[i];
        devices.opened += !info->problem[0];
        info->memory_total /= times_listed(&listed, i);
    }
    return devices;
}
