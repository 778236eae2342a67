/* What measurements say, against each other and against what the links allow. */
#include <math.h>

#include "cli/rules.h"

/* Equal parts differ by a few percent. A gap this wide has a cause. */
#define WIDE_GAP 0.25

#define RATE(sample) phrase_rate((sample)->bytes_per_second).text
#define SERIES(sample) measure_series_text(&(sample)->series).text

static struct pcie_limit link_limit(const struct pcie_topology *topology,
                                    const struct measure_series *series)
{
    return series->path <= MEASURE_DRIVE_TO_GPU
               ? pcie_stripe_limit(topology, &series->volume.drives, series->gpu)
               : pcie_device_limit(series->gpu);
}

static bool fills(const struct measure_sample *sample, struct pcie_limit limit)
{
    return limit.device && sample->bytes_per_second >= RULES_FULL_LINK * limit.bytes_per_second;
}

static struct phrase link_text(struct pcie_limit limit)
{
    return phrase_of("the link of %s (%s)", pcie_name(limit.device).text,
                     pcie_link_text(pcie_link_in_use(limit.device)).text);
}

/* By Little's law a rate is the bytes in flight over their latency. */
static void check_depth(struct findings *findings, const struct measurements *measurements,
                        const struct measure_sample *best, struct pcie_limit limit)
{
    const struct measure_sample *previous = NULL;

    for (unsigned i = 0; i < measurements->count; i++) {
        const struct measure_sample *sample = &measurements->samples[i];

        if (!measure_same_series(&sample->series, &best->series) ||
            sample->request_bytes != best->request_bytes || sample->depth == best->depth)
            continue;
        if (sample->depth > best->depth)
            return;
        if (!previous || sample->depth > previous->depth)
            previous = sample;
    }
    if (!previous || !measure_slower(previous, best, WIDE_GAP) || fills(best, limit))
        return;

    struct phrase remedy = phrase_of("keep more bytes in flight");
    if (limit.device)
        phrase_add(&remedy, " (a depth of %.0f would fill the link)",
                   ceil(best->depth * limit.bytes_per_second / best->bytes_per_second));
    phrase_add(&remedy, " with deeper queues or larger requests, or shorten the path");
    findings_add(findings, FINDING_WARNING, "in-flight",
                 phrase_of("Too few requests are in flight from %s for a path that takes %s: the "
                           "rate still climbs, from %s at depth %u to %s at depth %u",
                           SERIES(best), phrase_time(best->latency_seconds).text, RATE(previous),
                           previous->depth, RATE(best), best->depth),
                 remedy.text);
}

static void check_directions(struct findings *findings, const struct measure_sample *fast,
                             const struct measure_sample *slow, const struct measure_sample *both)
{
    const struct pcie_device *gpu = fast->series.gpu;

    if (measure_slower(slow, fast, WIDE_GAP))
        findings_add(
            findings, FINDING_WARNING, "direction",
            phrase_of("Direction matters: %s runs at %s but %s at only %s, as when PCIe reads, "
                      "which unlike writes wait for replies, are too few for a long path",
                      SERIES(fast), RATE(fast), SERIES(slow), RATE(slow)),
            phrase_of("raise the maximum read request size (now %s) in the BIOS, or use a slot "
                      "behind fewer switches",
                      gpu->read_request_bytes ? phrase_size(gpu->read_request_bytes).text
                                              : "unknown")
                .text);
    if (both && measure_slower(both, slow, WIDE_GAP))
        findings_add(findings, FINDING_WARNING, "both-ways",
                     phrase_of("With both directions at once %s falls to %s in total, from %s and "
                               "%s apart: reads queue behind writes",
                               pcie_name(gpu).text, RATE(both), RATE(fast), RATE(slow)),
                     "keep other work from copying out of this GPU during scans, and enable "
                     "relaxed ordering in the BIOS");
}

void rules_check_gpu_rates(struct findings *findings, const struct measurements *measurements,
                           const struct pcie_device *gpu)
{
    const struct measure_sample *in = measure_best(measurements, MEASURE_RAM_TO_GPU, NULL, gpu);
    const struct measure_sample *out = measure_best(measurements, MEASURE_GPU_TO_RAM, NULL, gpu);
    struct pcie_limit limit = pcie_device_limit(gpu);

    if (!in)
        return;

    bool low = in->bytes_per_second + in->noise < limit.bytes_per_second / 2;
    struct phrase text = phrase_of("%s runs at %s", SERIES(in), RATE(in));
    if (limit.device)
        phrase_add(&text, ", %.0f%% of what %s allows",
                   100 * in->bytes_per_second / limit.bytes_per_second, link_text(limit).text);
    findings_add(findings, low ? FINDING_WARNING : FINDING_OK, "gpu-link", text,
                 low ? "look for other work on this link, empty memory channels, or an IOMMU that "
                       "translates (iommu=pt stops it)"
                     : "");
    check_depth(findings, measurements, in, limit);
    if (!out)
        return;

    bool in_wins = in->bytes_per_second >= out->bytes_per_second;
    check_depth(findings, measurements, out, limit);
    check_directions(findings, in_wins ? in : out, in_wins ? out : in,
                     measure_best(measurements, MEASURE_BOTH_WAYS, NULL, gpu));
}

static const struct measure_sample *alone(const struct route_question *question, unsigned drive)
{
    struct pcie_volume one = {.drives = {1, {question->volume->drives.at[drive]}}};

    return measure_best(question->measurements, MEASURE_DRIVE_TO_RAM, &one, NULL);
}

/* What holds a volume back. The first rule to find something names it. */
struct culprit {
    struct phrase name;
    const char *remedy;
};

static void accuse(struct findings *findings, struct culprit *culprit, const char *check,
                   struct phrase text, struct culprit accused)
{
    findings_add(findings, FINDING_WARNING, check, text, accused.remedy);
    if (!culprit->name.text[0])
        *culprit = (struct culprit){accused.name, ""};
}

/* Returns the slowest drive's sample, or NULL unless each of several was measured. */
static const struct measure_sample *check_drives(struct findings *findings, struct culprit *culprit,
                                                 const struct route_question *question)
{
    const struct pcie_set *drives = &question->volume->drives;
    const struct measure_sample *slowest = NULL, *fastest = NULL;

    for (unsigned i = 0; i < drives->count; i++) {
        const struct measure_sample *sample = alone(question, i);

        if (!sample || drives->count == 1)
            return NULL;
        if (!slowest || sample->bytes_per_second < slowest->bytes_per_second)
            slowest = sample;
        if (!fastest || sample->bytes_per_second > fastest->bytes_per_second)
            fastest = sample;
    }
    for (unsigned i = 0; i < drives->count; i++) {
        const struct measure_sample *sample = alone(question, i);
        const struct pcie_device *drive = drives->at[i];

        if (!measure_slower(sample, fastest, WIDE_GAP))
            continue;
        accuse(findings, culprit, "slow-drive",
               phrase_of("Drive %s (%s%s%s) reads at %s where %s reads at %s, and %s goes at the "
                         "pace of its slowest drive",
                         pcie_name(drive).text, drive->address, drive->serial[0] ? ", serial " : "",
                         drive->serial, RATE(sample),
                         pcie_names(&fastest->series.volume.drives).text, RATE(fastest),
                         question->volume->name),
               (struct culprit){pcie_names(&slowest->series.volume.drives),
                                "check its temperature and errors with \"nvme smart-log\", its "
                                "link and its firmware, or replace it"});
    }
    return slowest;
}

/* What traffic has to pass when no link on its way is full. */
static struct phrase shared_part(const struct route_question *question,
                                 const struct measure_sample *sample)
{
    const struct pcie_set *drives = &question->volume->drives;
    struct pcie_limit limit = pcie_shared_limit(question->topology, drives, sample->series.gpu);

    if (fills(sample, limit))
        return link_text(limit);
    if (sample->series.gpu) {
        struct pcie_path path = pcie_path_from(question->topology, drives, sample->series.gpu);

        if (path.turn)
            return pcie_name(path.turn);
        if (path.distance == PCIE_ACROSS_SOCKETS)
            return phrase_of("the inter-socket link");
    }
    return phrase_of("the root complex");
}

/* The most drives, fewer than all, that reach the GPU as fast as they reach RAM. */
static const struct measure_sample *last_to_keep_up(const struct measurements *measurements,
                                                    const struct measure_sample *whole)
{
    const struct measure_sample *last = NULL;

    for (unsigned i = 0; i < measurements->count; i++) {
        const struct pcie_volume *part = &measurements->samples[i].series.volume;
        const struct measure_sample *peer =
            measure_best(measurements, MEASURE_DRIVE_TO_GPU, part, whole->series.gpu);
        const struct measure_sample *ram =
            measure_best(measurements, MEASURE_DRIVE_TO_RAM, part, NULL);

        if (peer && ram && peer != whole && !measure_slower(peer, ram, ROUTE_MARGIN) &&
            pcie_set_has(&whole->series.volume.drives, part->drives.at[0]) &&
            (!last || part->drives.count > last->series.volume.drives.count))
            last = peer;
    }
    return last;
}

static void check_peer_cap(struct findings *findings, const struct route_question *question,
                           const struct route *route)
{
    if (!measure_slower(route->peer, route->staged, ROUTE_MARGIN))
        return;

    const struct measure_sample *fewer = last_to_keep_up(question->measurements, route->peer);
    struct phrase text =
        phrase_of("Peer traffic is capped by %s: %s reaches %s at %s but gets %s through RAM",
                  shared_part(question, route->peer).text, question->volume->name,
                  pcie_name(route->gpu).text, RATE(route->peer), RATE(route->staged));
    if (fewer)
        phrase_add(&text, ", while %u of its %u drives still get their full %s",
                   fewer->series.volume.drives.count, question->volume->drives.count, RATE(fewer));
    findings_add(findings, FINDING_WARNING, "peer-cap", text,
                 route->distance == PCIE_VIA_SWITCH
                     ? "stage through RAM, as the engine does once penstock.measurements names "
                       "these figures, and check the switch's firmware and settings"
                     : "stage through RAM, as the engine does once penstock.measurements names "
                       "these figures, or put the drives and the GPU under one PCIe switch with "
                       "ACS redirection off");
}

static void check_scaling(struct findings *findings, struct culprit *culprit,
                          const struct route_question *question, const struct route *route,
                          const struct measure_sample *slowest)
{
    const struct measure_sample *ram =
        measure_best(question->measurements, MEASURE_DRIVE_TO_RAM, question->volume, NULL);
    const struct measure_sample *together = route->peer_to_peer ? route->peer : ram;
    unsigned count = question->volume->drives.count;

    if (!slowest || !together || culprit->name.text[0])
        return;

    struct measure_sample sum = {.bytes_per_second = count * slowest->bytes_per_second,
                                 .noise = count * slowest->noise};
    if (!measure_slower(together, &sum, ROUTE_MARGIN))
        return;

    struct phrase part = shared_part(question, together);
    struct phrase text =
        phrase_of("The %u drives of %s could give %s, but %s holds them to %s", count,
                  question->volume->name, RATE(&sum), part.text, RATE(together));
    if (route->peer_to_peer && ram)
        phrase_add(&text, "; they reach RAM at %s, so staging would not help", RATE(ram));
    accuse(findings, culprit, "shared-limit", text,
           (struct culprit){part, "spread the drives and GPUs over more switches or root "
                                  "complexes; more drives in the same place will add nothing"});
}

static void check_distance(struct findings *findings, const struct route_question *question,
                           const struct route *route)
{
    struct route_question unmeasured = *question;

    unmeasured.measurements = NULL;

    const struct pcie_device *nearest = route_choose(&unmeasured).gpu;
    const struct measure_sample *near =
        measure_best(question->measurements, MEASURE_DRIVE_TO_GPU, question->volume, nearest);
    if (!near || nearest == route->gpu || !measure_slower(near, route->peer, WIDE_GAP))
        return;
    findings_add(findings, FINDING_WARNING, "near-slower",
                 phrase_of("Near is slower than far: %s reaches the nearer %s at %s, through %s, "
                           "but %s at %s, %.1f times as fast",
                           question->volume->name, pcie_name(nearest).text, RATE(near),
                           shared_part(question, near).text, pcie_name(route->gpu).text,
                           RATE(route->peer),
                           route->peer->bytes_per_second / near->bytes_per_second),
                 "keep these measurements with \"penstock bandwidth --save\" and name the file in "
                 "penstock.measurements, so that routes follow them and not distance, and check "
                 "the ACS settings and firmware on the near path");
}

static void name_bottleneck(struct findings *findings, struct culprit culprit,
                            const struct route_question *question, const struct route *route)
{
    struct pcie_limit limit = link_limit(question->topology, &route->limit->series);

    if (route->limit->series.path == MEASURE_RAM_TO_GPU)
        culprit = (struct culprit){phrase_of("the copy from %s", SERIES(route->limit)),
                                   "give the GPU a faster link"};
    else if (!culprit.name.text[0] && fills(route->limit, limit) &&
             limit.device->kind != PCIE_DRIVE)
        culprit = (struct culprit){link_text(limit), "give that device a faster link"};
    else if (!culprit.name.text[0])
        culprit = (struct culprit){phrase_of("the drives"), "stripe over more or faster drives"};

    struct phrase text = phrase_of("The bottleneck for %s is %s: it is read at %s",
                                   question->volume->name, culprit.name.text, RATE(route->limit));
    if (limit.device)
        phrase_add(&text, ", where the links allow %s", phrase_rate(limit.bytes_per_second).text);
    findings_add(findings, FINDING_NOTE, "bottleneck", text, culprit.remedy);
}

void rules_check_volume_rates(struct findings *findings, const struct route_question *question,
                              const struct route *route)
{
    struct culprit culprit = {{""}, ""};
    const struct measure_sample *slowest = check_drives(findings, &culprit, question);

    check_peer_cap(findings, question, route);
    check_scaling(findings, &culprit, question, route, slowest);
    check_distance(findings, question, route);
    if (!route->limit)
        return;
    check_depth(findings, question->measurements, route->limit,
                link_limit(question->topology, &route->limit->series));
    name_bottleneck(findings, culprit, question, route);
}
