#include "storage/pci_path.h"

#include <math.h>
#include <string.h>

bool pcie_is_below(const struct pcie_device *device, const struct pcie_device *ancestor)
{
    while (device && device != ancestor)
        device = device->parent;
    return device != NULL;
}

bool pcie_has_uplink(const struct pcie_device *device)
{
    return device->kind != PCIE_ROOT_PORT && device->kind != PCIE_SWITCH_PORT;
}

struct pcie_link pcie_link_possible(const struct pcie_device *device)
{
    struct pcie_link own = device->max_link;
    struct pcie_link port = device->parent ? device->parent->max_link : (struct pcie_link){};

    if (!port.lanes)
        return own;
    return (struct pcie_link){fmin(own.gigatransfers, port.gigatransfers),
                              own.lanes < port.lanes ? own.lanes : port.lanes};
}

struct pcie_link pcie_link_in_use(const struct pcie_device *device)
{
    struct pcie_link link = device->link;

    if (device->kind == PCIE_GPU && link.lanes)
        link.gigatransfers = fmax(link.gigatransfers, pcie_link_possible(device).gigatransfers);
    return link;
}

double pcie_link_rate(struct pcie_link link)
{
    double coding = link.gigatransfers < 8    ? 8.0 / 10
                    : link.gigatransfers < 64 ? 128.0 / 130
                                              : 242.0 / 256;

    return link.gigatransfers * 1e9 * coding * link.lanes / 8;
}

static enum pcie_distance distance_over_the_top(const struct pcie_topology *topology,
                                                const struct pcie_device *a,
                                                const struct pcie_device *b)
{
    bool sockets_known = a->socket >= 0 && b->socket >= 0;

    if (sockets_known && a->socket != b->socket)
        return PCIE_ACROSS_SOCKETS;
    if (a->root[0] && strcmp(a->root, b->root) == 0)
        return PCIE_VIA_ROOT_COMPLEX;
    return sockets_known || topology->socket_count == 1 ? PCIE_VIA_SOCKET : PCIE_VIA_UNKNOWN;
}

static unsigned switches_between(const struct pcie_device *device, const struct pcie_device *top)
{
    unsigned count = 0;

    for (; device != top; device = device->parent)
        count += device->kind == PCIE_SWITCH;
    return count;
}

struct pcie_path pcie_path_between(const struct pcie_topology *topology,
                                   const struct pcie_device *drive, const struct pcie_device *gpu)
{
    struct pcie_path path = {.turn = drive->parent};
    const struct pcie_device *ingress = drive;

    for (; path.turn && !pcie_is_below(gpu, path.turn); path.turn = path.turn->parent)
        ingress = path.turn;
    if (path.turn && path.turn->kind == PCIE_SWITCH && ingress->acs == PCIE_ACS_REDIRECT) {
        path.redirect = ingress;
        path.turn = NULL;
    }
    path.distance = path.turn ? PCIE_VIA_SWITCH : distance_over_the_top(topology, drive, gpu);
    path.switches = switches_between(drive, path.turn) + switches_between(gpu, path.turn) +
                    (path.turn && path.turn->kind == PCIE_SWITCH);
    return path;
}

struct pcie_path pcie_path_from(const struct pcie_topology *topology, const struct pcie_set *drives,
                                const struct pcie_device *gpu)
{
    struct pcie_path longest = {.distance = topology->socket_count == 1 ? PCIE_VIA_SOCKET
                                                                        : PCIE_VIA_UNKNOWN};

    for (unsigned i = 0; i < drives->count; i++) {
        struct pcie_path path = pcie_path_between(topology, drives->at[i], gpu);

        if (i == 0 || path.distance > longest.distance ||
            (path.distance == longest.distance && path.switches > longest.switches))
            longest = path;
    }
    return longest;
}

static void add_way_down(struct phrase *text, const struct pcie_device *device,
                         const struct pcie_device *top)
{
    if (device == top)
        return;
    add_way_down(text, device->parent, top);
    if (device->kind == PCIE_SWITCH || device->kind == PCIE_GPU)
        phrase_join(text, " > ", pcie_name(device).text);
}

static void add_root_complex(struct phrase *text, const struct pcie_device *device)
{
    phrase_join(text, " > ",
                phrase_of("root complex %s", device->root[0] ? device->root : "unknown").text);
}

/* All that follows the drive's own name. */
static struct phrase way_of(const struct pcie_topology *topology, const struct pcie_device *drive,
                            const struct pcie_device *gpu, bool through_ram)
{
    struct pcie_path path = gpu ? pcie_path_between(topology, drive, gpu) : (struct pcie_path){};
    const struct pcie_device *turn = through_ram ? NULL : path.turn;
    struct phrase text = {""};

    for (const struct pcie_device *at = drive->parent; at != turn; at = at->parent)
        if (at->kind == PCIE_SWITCH)
            phrase_join(&text, " > ", pcie_name(at).text);
    if (turn)
        phrase_join(&text, " > ", pcie_name(turn).text);
    else
        add_root_complex(&text, drive);
    if (path.distance == PCIE_ACROSS_SOCKETS)
        phrase_add(&text, " > inter-socket link");
    if (through_ram)
        phrase_add(&text, " > RAM");
    if (gpu && !turn && (through_ram || path.distance > PCIE_VIA_ROOT_COMPLEX))
        add_root_complex(&text, gpu);
    if (gpu)
        add_way_down(&text, gpu, turn);
    return text;
}

struct phrase pcie_path_text(const struct pcie_topology *topology, const struct pcie_set *drives,
                             const struct pcie_device *gpu, bool through_ram)
{
    struct phrase text = {""};
    struct pcie_set alike = {};

    /* Neighbours in the set are neighbours on the bus, and share one way. */
    for (unsigned i = 0; i < drives->count; i++) {
        struct phrase way = way_of(topology, drives->at[i], gpu, through_ram);

        pcie_set_add(&alike, drives->at[i]);
        if (i + 1 < drives->count &&
            strcmp(way.text, way_of(topology, drives->at[i + 1], gpu, through_ram).text) == 0)
            continue;
        phrase_join(&text, "; ", phrase_of("%s > %s", pcie_names(&alike).text, way.text).text);
        alike.count = 0;
    }
    return drives->count ? text : phrase_of("unknown");
}

/* `share` is the part of the traffic that takes the link above `device`. */
static void narrow(struct pcie_limit *limit, const struct pcie_device *device, double share)
{
    if (!pcie_has_uplink(device) || share == 0)
        return;

    double rate = pcie_link_rate(pcie_link_in_use(device)) / share;
    if (rate > 0 && (!limit->device || rate < limit->bytes_per_second))
        *limit = (struct pcie_limit){rate, device};
}

static double share_of_link(const struct pcie_topology *topology, const struct pcie_set *drives,
                            const struct pcie_device *gpu, const struct pcie_device *link,
                            bool upwards)
{
    unsigned users = 0;

    for (unsigned i = 0; i < drives->count; i++) {
        const struct pcie_device *turn =
            gpu ? pcie_path_between(topology, drives->at[i], gpu).turn : NULL;

        users += pcie_is_below(upwards ? drives->at[i] : gpu, link) && !pcie_is_below(turn, link);
    }
    return (double)users / drives->count;
}

struct pcie_limit pcie_shared_limit(const struct pcie_topology *topology,
                                    const struct pcie_set *drives, const struct pcie_device *gpu)
{
    struct pcie_limit limit = {};

    for (unsigned i = 0; i < drives->count; i++)
        for (const struct pcie_device *at = drives->at[i]->parent; at; at = at->parent)
            narrow(&limit, at, share_of_link(topology, drives, gpu, at, true));
    for (const struct pcie_device *at = gpu; at && drives->count; at = at->parent)
        narrow(&limit, at, share_of_link(topology, drives, gpu, at, false));
    return limit;
}

struct pcie_limit pcie_stripe_limit(const struct pcie_topology *topology,
                                    const struct pcie_set *drives, const struct pcie_device *gpu)
{
    struct pcie_limit limit = pcie_shared_limit(topology, drives, gpu);

    for (unsigned i = 0; i < drives->count; i++)
        narrow(&limit, drives->at[i], 1.0 / drives->count);
    return limit;
}

struct pcie_limit pcie_device_limit(const struct pcie_device *device)
{
    struct pcie_limit limit = {};

    for (; device; device = device->parent)
        narrow(&limit, device, 1);
    return limit;
}

const char *pcie_kind_name(enum pcie_kind kind)
{
    static const char *const names[] = {
        [PCIE_OTHER] = "device",     [PCIE_ROOT_PORT] = "root port", [PCIE_SWITCH] = "switch",
        [PCIE_SWITCH_PORT] = "port", [PCIE_BRIDGE] = "bridge",       [PCIE_DRIVE] = "drive",
        [PCIE_GPU] = "GPU",
    };

    return names[kind];
}

struct phrase pcie_link_text(struct pcie_link link)
{
    return link.lanes ? phrase_of("%g GT/s x%u", link.gigatransfers, link.lanes)
                      : phrase_of("unknown");
}

struct phrase pcie_name(const struct pcie_device *device)
{
    return device->disk[0] ? phrase_of("%s", device->disk)
                           : phrase_of("%s %s", pcie_kind_name(device->kind), device->address);
}

struct phrase pcie_names(const struct pcie_set *devices)
{
    struct phrase text = {""};

    for (unsigned i = 0; i < devices->count; i++)
        phrase_join(&text, ", ", pcie_name(devices->at[i]).text);
    return text;
}
