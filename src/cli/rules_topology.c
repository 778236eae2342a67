/* What is wrong with how a machine is put together. */
#include <assert.h>

#include "cli/rules.h"

static void check_link(struct findings *findings, const struct pcie_device *device)
{
    struct pcie_link used = pcie_link_in_use(device), possible = pcie_link_possible(device);

    if (!used.lanes || !pcie_has_uplink(device))
        return;

    /* A hypervisor shows a passed-through device's own link, but not the port's. */
    bool port_known = device->parent && device->parent->max_link.lanes;
    if (pcie_link_rate(used) < pcie_link_rate(possible))
        findings_add(findings, port_known ? FINDING_WARNING : FINDING_NOTE, "link-downgraded",
                     phrase_of("The link of %s runs at %s, though %s %s", pcie_name(device).text,
                               pcie_link_text(used).text,
                               port_known ? "both its ends support" : "the device supports",
                               pcie_link_text(possible).text),
                     "reseat the card, riser or cable, and check the slot's speed and bifurcation "
                     "in the BIOS");
    else if (pcie_link_rate(possible) < pcie_link_rate(device->max_link))
        findings_add(findings, FINDING_NOTE, "slow-slot",
                     phrase_of("The slot of %s gives it %s, of the %s that it supports",
                               pcie_name(device).text, pcie_link_text(possible).text,
                               pcie_link_text(device->max_link).text),
                     "move it to a faster or wider slot");
}

void rules_check_links(struct findings *findings, const struct pcie_device *device)
{
    for (; device; device = device->parent)
        check_link(findings, device);
}

static void check_acs(struct findings *findings, const struct route_question *question,
                      const struct pcie_device *gpu)
{
    const struct pcie_set *drives = &question->volume->drives;
    struct pcie_set ports = {};
    bool unknown = false;

    for (unsigned i = 0; i < drives->count; i++) {
        struct pcie_path path = pcie_path_between(question->topology, drives->at[i], gpu);

        if (path.redirect)
            pcie_set_add(&ports, path.redirect);
        unknown |= path.turn && drives->at[i]->parent->acs == PCIE_ACS_UNKNOWN;
    }
    if (ports.count)
        findings_add(findings, FINDING_WARNING, "acs",
                     phrase_of("ACS on %s sends traffic from %s to %s up to the root complex, "
                               "though they share a switch",
                               pcie_names(&ports).text, question->volume->name,
                               pcie_name(gpu).text),
                     phrase_of("unless virtual machines need those devices isolated, boot with "
                               "pci=disable_acs_redir=%s, joining further ports with ';'",
                               ports.at[0]->address)
                         .text);
    else if (unknown)
        findings_add(findings, FINDING_NOTE, "acs",
                     phrase_of("Whether ACS lets peer traffic turn at the switch is unknown"),
                     "run this as root");
}

static void check_uplink(struct findings *findings, const struct route_question *question,
                         const struct route *route)
{
    const struct pcie_set *drives = &question->volume->drives;
    struct pcie_limit limit =
        pcie_stripe_limit(question->topology, drives, route->peer_to_peer ? route->gpu : NULL);

    if (drives->count > 1 && limit.device && limit.device->kind == PCIE_SWITCH &&
        limit.bytes_per_second < drives->count * pcie_link_rate(drives->at[0]->link))
        findings_add(findings, FINDING_NOTE, "shared-uplink",
                     phrase_of("The drives of %s share the uplink of %s (%s), which allows them %s "
                               "together, less than their own links",
                               question->volume->name, pcie_name(limit.device).text,
                               pcie_link_text(limit.device->link).text,
                               phrase_rate(limit.bytes_per_second).text),
                     "");
}

static void check_sockets(struct findings *findings, const struct route_question *question,
                          const struct route *route)
{
    const struct pcie_volume *volume = question->volume;
    struct phrase gpu = pcie_name(route->gpu);

    if (route->distance != PCIE_ACROSS_SOCKETS) {
        bool unknown = route->distance == PCIE_VIA_UNKNOWN;

        findings_add(findings, unknown ? FINDING_NOTE : FINDING_OK, "sockets",
                     phrase_of("Traffic from %s to %s %s the inter-socket link%s", volume->name,
                               gpu.text, unknown ? "may use" : "does not use",
                               unknown ? ": their NUMA nodes are unknown" : ""),
                     "");
        return;
    }

    struct pcie_set remote = {};
    for (unsigned i = 0; i < volume->drives.count; i++)
        if (pcie_path_between(question->topology, volume->drives.at[i], route->gpu).distance ==
            PCIE_ACROSS_SOCKETS)
            pcie_set_add(&remote, volume->drives.at[i]);

    assert(remote.count > 0);

    struct route_question confined = *question;
    confined.policy.same_socket = true;

    struct route instead = route_choose(&confined);
    findings_add(findings, FINDING_WARNING, "sockets",
                 phrase_of("Traffic from %s (socket %d) to %s (socket %d) crosses the inter-socket "
                           "link",
                           pcie_names(&remote).text, remote.at[0]->socket, gpu.text,
                           route->gpu->socket),
                 phrase_of("move the drives to slots of socket %d, or forbid crossing sockets, "
                           "which gives %s to %s (set penstock.same_socket; try --same-socket)",
                           route->gpu->socket, volume->name,
                           instead.gpu ? pcie_name(instead.gpu).text : "the CPU")
                     .text);
}

void rules_check_way(struct findings *findings, const struct route_question *question,
                     const struct route *route)
{
    for (unsigned i = 0; i < question->volume->drives.count; i++)
        rules_check_links(findings, question->volume->drives.at[i]);
    check_uplink(findings, question, route);
    if (route->gpu && !question->obstacle)
        check_acs(findings, question, route->gpu);
    if (route->gpu && question->topology->socket_count > 1)
        check_sockets(findings, question, route);
}
