#include "cli/sweep.h"

#include <err.h>
#include <stdlib.h>

#include "cli/chart.h"
#include "cli/commands.h"
#include "engine/host.h"

#define KIB(n) ((n) << 10)
#define MIB(n) ((n) << 20)

struct axes {
    struct steps sizes, depths;
};

static const struct axes drive_axes = {{3, {KIB(8), KIB(64), KIB(512)}}, {3, {1, 8, 32}}};
static const struct axes gpu_axes = {{3, {KIB(64), MIB(1), MIB(16)}}, {3, {1, 2, 4}}};

static uint32_t last(const struct steps *steps)
{
    return steps->at[steps->count - 1];
}

static struct axes choose_axes(struct axes axes, const struct options *options, bool largest_only)
{
    if (largest_only)
        axes.sizes = (struct steps){1, {last(&axes.sizes)}};
    if (options->sizes.count)
        axes.sizes = options->sizes;
    if (options->depths.count)
        axes.depths = options->depths;
    return axes;
}

static void plan_point(struct measurements *plan, const struct measure_series *series,
                       uint32_t request_bytes, uint32_t depth)
{
    struct measure_sample point = {
        .series = *series, .request_bytes = request_bytes, .depth = depth};

    if (series->path == MEASURE_DRIVE_TO_GPU && request_bytes > PENSTOCK_MAX_READ)
        return;
    if (!measure_add(plan, &point))
        err(EXIT_USAGE, "cannot plan the sweep");
}

/* Each size at the greatest depth, and each depth at the greatest size. */
static void plan_series(struct measurements *plan, const struct measure_series *series,
                        const struct axes *axes)
{
    for (unsigned i = 0; i + 1 < axes->sizes.count; i++)
        plan_point(plan, series, axes->sizes.at[i], last(&axes->depths));
    for (unsigned i = 0; i < axes->depths.count; i++)
        plan_point(plan, series, last(&axes->sizes), axes->depths.at[i]);
}

/* Each drive alone, then the first two, three and so on, then the whole volume. */
static void plan_drives(struct measurements *plan, const struct source *source,
                        const struct pcie_device *gpu, const struct axes *axes)
{
    struct measure_series whole = {gpu ? MEASURE_DRIVE_TO_GPU : MEASURE_DRIVE_TO_RAM, gpu,
                                   source->volume};
    struct measure_series part = whole;
    const struct pcie_set *drives = &source->volume.drives;
    uint32_t bytes = last(&axes->sizes);

    if (bytes > source->piece_bytes)
        bytes = source->piece_bytes;
    for (unsigned i = 0; bytes && i < drives->count; i++) {
        part.volume.drives = (struct pcie_set){1, {drives->at[i]}};
        plan_point(plan, &part, bytes, last(&axes->depths));
    }
    part = whole;
    for (unsigned count = 2; bytes && count < drives->count; count++) {
        part.volume.drives.count = count;
        plan_point(plan, &part, bytes, last(&axes->depths));
    }
    plan_series(plan, &whole, axes);
}

static struct transfer *transfer_for(const struct sweep_rig *rig,
                                     const struct measure_series *series)
{
    for (unsigned i = 0; i < rig->gpus.count; i++)
        if (rig->gpus.at[i] == series->gpu)
            return series->path == MEASURE_DRIVE_TO_GPU ? rig->peers[i] : rig->copies[i];
    return rig->reads;
}

static unsigned slots_for(const struct measure_sample *point)
{
    unsigned queues =
        point->series.path == MEASURE_BOTH_WAYS ? 2 : point->series.volume.drives.count;
    unsigned slots = point->depth * (queues ? queues : 1);

    return slots < TRANSFER_MAX_SLOTS ? slots : TRANSFER_MAX_SLOTS;
}

struct round {
    double bytes_per_second, latency_seconds;
};

static struct round run_round(struct transfer *transfer, const struct measure_sample *point,
                              double seconds)
{
    uint64_t started[TRANSFER_MAX_SLOTS], waited = 0, requests = 0;
    uint64_t begin = host_now_ns(), now = begin;
    unsigned busy = 0;

    for (unsigned slots = slots_for(point); busy < slots; busy++) {
        started[busy] = host_now_ns();
        transfer->start(transfer, point, busy);
    }
    while (busy > 0) {
        unsigned slot = transfer->finish(transfer);

        now = host_now_ns();
        waited += now - started[slot];
        requests++;
        started[slot] = now;
        if ((double)(now - begin) < seconds * 1e9)
            transfer->start(transfer, point, slot);
        else
            busy--;
    }
    return (struct round){(double)requests * point->request_bytes * 1e9 / (double)(now - begin),
                          (double)waited / 1e9 / (double)requests};
}

static int by_rate(const void *a, const void *b)
{
    double difference =
        ((const struct round *)a)->bytes_per_second - ((const struct round *)b)->bytes_per_second;

    return (difference > 0) - (difference < 0);
}

/* Every point gets its first round before any gets its second, so that drift shows as noise. */
static void measure_plan(struct measurements *plan, const struct sweep_rig *rig, double seconds)
{
    struct round(*rounds)[SWEEP_ROUNDS] = host_allocate((plan->count + 1) * sizeof(*rounds));

    for (unsigned step = 0; step < SWEEP_ROUNDS * plan->count; step++) {
        const struct measure_sample *point = &plan->samples[step % plan->count];
        struct transfer *transfer = transfer_for(rig, &point->series);

        chart_progress((double)step / (SWEEP_ROUNDS * plan->count),
                       measure_series_text(&point->series).text);
        /* Not counted: an idle link has to wake, and an idle drive may start with a burst. */
        run_round(transfer, point, seconds / SWEEP_ROUNDS / 4);
        rounds[step % plan->count][step / plan->count] =
            run_round(transfer, point, seconds / SWEEP_ROUNDS);
    }
    chart_progress(1, NULL);
    for (unsigned i = 0; i < plan->count; i++) {
        struct measure_sample *point = &plan->samples[i];
        struct round *sorted = rounds[i];

        qsort(sorted, SWEEP_ROUNDS, sizeof(*sorted), by_rate);
        point->bytes_per_second = sorted[SWEEP_ROUNDS / 2].bytes_per_second;
        point->latency_seconds = sorted[SWEEP_ROUNDS / 2].latency_seconds;
        point->noise = (sorted[SWEEP_ROUNDS - 1].bytes_per_second - sorted[0].bytes_per_second) / 2;
    }
    free(rounds);
}

struct measurements *sweep_run(const struct pcie_topology *topology, const struct sweep_rig *rig,
                               const struct options *options, bool largest_only)
{
    struct measurements *plan = measure_new(topology);
    struct axes reads = choose_axes(drive_axes, options, largest_only);
    struct axes copies = choose_axes(gpu_axes, options, largest_only);

    if (!plan)
        err(EXIT_USAGE, "cannot plan the sweep");
    if (rig->reads)
        plan_drives(plan, rig->source, NULL, &reads);
    for (unsigned i = 0; i < rig->gpus.count; i++)
        if (rig->peers[i])
            plan_drives(plan, rig->source, rig->gpus.at[i], &reads);
    for (unsigned i = 0; i < rig->gpus.count; i++)
        for (int path = MEASURE_RAM_TO_GPU; rig->copies[i] && path < MEASURE_PATH_COUNT; path++)
            plan_series(plan, &(struct measure_series){.path = path, .gpu = rig->gpus.at[i]},
                        &copies);
    measure_plan(plan, rig, options->seconds);
    return plan;
}
