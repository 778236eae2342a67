#include "storage/route.h"

#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\n"

/* The better of the two ways to one GPU. */
struct option {
    const struct pcie_device *gpu;
    struct pcie_path path;
    const struct measure_sample *peer, *staged, *limit;
    bool peer_to_peer;
};

/* The legs overlap, so the slower one sets the pace. */
static const struct measure_sample *staged_rate(const struct route_question *question,
                                                const struct pcie_device *gpu)
{
    const struct measure_sample *read =
        measure_best(question->measurements, MEASURE_DRIVE_TO_RAM, question->volume, NULL);
    const struct measure_sample *copy =
        measure_best(question->measurements, MEASURE_RAM_TO_GPU, NULL, gpu);

    if (!read || !copy)
        return NULL;
    return copy->bytes_per_second < read->bytes_per_second ? copy : read;
}

static struct option weigh(const struct route_question *question, const struct pcie_device *gpu)
{
    struct option option = {
        .gpu = gpu,
        .path = pcie_path_from(question->topology, &question->volume->drives, gpu),
        .peer = measure_best(question->measurements, MEASURE_DRIVE_TO_GPU, question->volume, gpu),
        .staged = staged_rate(question, gpu),
    };

    if (question->obstacle || question->volume->drives.count == 0)
        option.peer_to_peer = false;
    else if (option.peer)
        option.peer_to_peer = !measure_slower(option.peer, option.staged, ROUTE_MARGIN);
    else
        option.peer_to_peer = option.path.distance < PCIE_VIA_UNKNOWN;
    option.limit = option.peer_to_peer ? option.peer : option.staged;
    return option;
}

static bool is_nearer(const struct option *a, const struct option *b)
{
    if (a->path.distance != b->path.distance)
        return a->path.distance < b->path.distance;
    return a->path.switches < b->path.switches;
}

/* Between equal rates: spare the inter-socket link first, then RAM, then the switches. */
static bool is_cheaper(const struct option *a, const struct option *b)
{
    bool a_crosses = a->path.distance >= PCIE_VIA_UNKNOWN;
    bool b_crosses = b->path.distance >= PCIE_VIA_UNKNOWN;

    if (a_crosses != b_crosses)
        return b_crosses;
    if (a->peer_to_peer != b->peer_to_peer)
        return a->peer_to_peer;
    return is_nearer(a, b);
}

static const struct option *pick(const struct option *options, unsigned count)
{
    const struct option *fastest = &options[0];

    for (const struct option *option = options; option < options + count; option++)
        if (option->limit &&
            (!fastest->limit || option->limit->bytes_per_second > fastest->limit->bytes_per_second))
            fastest = option;

    const struct option *best = NULL;
    for (const struct option *option = options; option < options + count; option++) {
        bool as_fast = option->limit ? !measure_slower(option->limit, fastest->limit, ROUTE_MARGIN)
                                     : !fastest->limit;

        if (as_fast && (!best || is_cheaper(option, best)))
            best = option;
    }
    return best ? best : fastest;
}

static struct phrase rate_of(const struct measure_sample *sample)
{
    return phrase_rate(sample->bytes_per_second);
}

static struct phrase why_this_gpu(const struct option *chosen, const struct option *options,
                                  unsigned count, bool restricted)
{
    const struct option *nearest = chosen;

    if (count == 1)
        return phrase_of("is the only one%s", restricted ? " that the policy allows" : "");
    for (const struct option *option = options; option < options + count; option++)
        if (is_nearer(option, nearest))
            nearest = option;
    if (!chosen->limit)
        return phrase_of("is the nearest%s", restricted ? " that the policy allows" : "");
    if (nearest == chosen)
        return phrase_of("is the nearest, and none measured faster");

    const struct measure_sample *rival = nearest->limit;
    if (chosen->peer_to_peer && nearest->peer)
        rival = nearest->peer;
    if (!rival)
        return phrase_of("was measured, and the nearer %s was not", pcie_name(nearest->gpu).text);
    return phrase_of("measured %s against %s for the nearer %s", rate_of(chosen->limit).text,
                     rate_of(rival).text, pcie_name(nearest->gpu).text);
}

static struct phrase why_this_way(const struct route_question *question,
                                  const struct option *chosen)
{
    if (question->obstacle)
        return phrase_of("pages are staged through RAM because %s", question->obstacle);
    if (question->volume->drives.count == 0)
        return phrase_of("pages are staged through RAM because the drives are not on PCIe");
    if (chosen->peer && chosen->staged)
        return phrase_of("peer-to-peer measured %s against %s through RAM%s",
                         rate_of(chosen->peer).text, rate_of(chosen->staged).text,
                         chosen->peer_to_peer ? "" : ", so pages are staged");
    if (chosen->peer)
        return phrase_of("peer-to-peer measured %s", rate_of(chosen->peer).text);
    if (chosen->peer_to_peer)
        return phrase_of("peer-to-peer, which was not measured, stays %s",
                         chosen->path.distance == PCIE_VIA_SWITCH ? "below a switch"
                                                                  : "within one socket");
    return phrase_of("pages are staged through RAM because peer-to-peer was not measured and %s "
                     "sockets",
                     chosen->path.distance == PCIE_ACROSS_SOCKETS ? "would cross" : "might cross");
}

bool route_lists(const struct route_policy *policy, const struct pcie_device *gpu)
{
    return policy->gpus.count == 0 || pcie_set_has(&policy->gpus, gpu);
}

static bool is_allowed(const struct route_question *question, const struct pcie_device *gpu)
{
    return route_lists(&question->policy, gpu) &&
           (!question->policy.same_socket ||
            pcie_path_from(question->topology, &question->volume->drives, gpu).distance <
                PCIE_VIA_UNKNOWN);
}

static const char *why_no_gpu(const struct route_question *question)
{
    for (unsigned i = 0; i < question->gpus.count; i++)
        if (route_lists(&question->policy, question->gpus.at[i]))
            return "crossing sockets is forbidden and no allowed GPU is known to share a socket "
                   "with every drive";
    return question->gpus.count ? "the policy allows none of the usable GPUs"
                                : "there is no usable GPU";
}

struct phrase route_volume_text(const struct pcie_volume *volume)
{
    if (!volume->stacked)
        return phrase_of("%s", volume->name);
    return phrase_of("%s (%s%s %s)", volume->name, volume->level, volume->level[0] ? " of" : "on",
                     pcie_names(&volume->drives).text);
}

struct route route_choose(const struct route_question *question)
{
    const struct pcie_set *drives = &question->volume->drives;
    struct route route = {.drives = route_volume_text(question->volume)};
    struct option options[PCIE_SET_CAPACITY];
    unsigned count = 0;

    for (unsigned i = 0; i < question->gpus.count; i++)
        if (is_allowed(question, question->gpus.at[i]))
            options[count++] = weigh(question, question->gpus.at[i]);

    if (count == 0) {
        route.numa_node = drives->count ? drives->at[0]->numa_node : -1;
        route.distance = PCIE_VIA_UNKNOWN;
        route.limit =
            measure_best(question->measurements, MEASURE_DRIVE_TO_RAM, question->volume, NULL);
        route.reason = phrase_of("the CPU scans, because %s", why_no_gpu(question));
    } else {
        const struct option *chosen = pick(options, count);

        route.gpu = chosen->gpu;
        route.numa_node = chosen->gpu->numa_node;
        route.peer_to_peer = chosen->peer_to_peer;
        route.distance = chosen->path.distance;
        route.peer = chosen->peer;
        route.staged = chosen->staged;
        route.limit = chosen->limit;
        route.reason =
            phrase_of("%s %s; %s", pcie_name(chosen->gpu).text,
                      why_this_gpu(chosen, options, count, count < question->gpus.count).text,
                      why_this_way(question, chosen).text);
    }
    route.path = pcie_path_text(question->topology, drives, route.gpu, !route.peer_to_peer);
    return route;
}

bool route_parse_gpus(const struct pcie_topology *topology, const char *list, struct pcie_set *gpus,
                      struct phrase *problem)
{
    bool all = false;

    gpus->count = 0;
    for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
        length = strcspn(list, SEPARATORS);

        struct phrase word = phrase_of("%.*s", (int)length, list);
        const struct pcie_device *gpu = pcie_find(topology, word.text);
        if (strcasecmp(word.text, "all") == 0) {
            all = true;
        } else if (!gpu || gpu->kind != PCIE_GPU || !pcie_set_add(gpus, gpu)) {
            *problem = phrase_of("\"%s\" is not the PCI address of a GPU; \"penstock topology\" "
                                 "lists them",
                                 word.text);
            return false;
        }
    }
    if (all)
        gpus->count = 0;
    return true;
}
