#include "storage/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "storage/pci_path.h"

bool measure_add(struct measurements *measurements, const struct measure_sample *sample)
{
    struct measure_sample *samples =
        reallocarray(measurements->samples, measurements->count + 1, sizeof(*sample));

    if (!samples)
        return false;
    samples[measurements->count++] = *sample;
    measurements->samples = samples;
    return true;
}

bool measure_same_series(const struct measure_series *a, const struct measure_series *b)
{
    /* Disks are named in the order in which they answer at boot, so a name is the last resort. */
    return a->path == b->path && a->gpu == b->gpu &&
           pcie_set_equals(&a->volume.drives, &b->volume.drives) &&
           (a->volume.drives.count || strcmp(a->volume.name, b->volume.name) == 0);
}

const struct measure_sample *measure_best(const struct measurements *measurements,
                                          enum measure_path path, const struct pcie_volume *volume,
                                          const struct pcie_device *gpu)
{
    struct measure_series series = {.path = path, .gpu = gpu};
    const struct measure_sample *best = NULL;

    if (volume)
        series.volume = *volume;
    for (unsigned i = 0; measurements && i < measurements->count; i++) {
        const struct measure_sample *sample = &measurements->samples[i];

        if (measure_same_series(&sample->series, &series) &&
            (!best || sample->bytes_per_second > best->bytes_per_second))
            best = sample;
    }
    return best;
}

bool measure_slower(const struct measure_sample *a, const struct measure_sample *b, double fraction)
{
    return a && b &&
           b->bytes_per_second - a->bytes_per_second >
               fmax(a->noise + b->noise, fraction * b->bytes_per_second);
}

const char *measure_path_name(enum measure_path path)
{
    static const char *const names[MEASURE_PATH_COUNT] = {
        "drive-to-ram", "drive-to-gpu", "ram-to-gpu", "gpu-to-ram", "both-ways",
    };

    return names[path];
}

struct phrase measure_series_text(const struct measure_series *series)
{
    const struct pcie_volume *volume = &series->volume;
    struct phrase drives =
        volume->drives.count ? pcie_names(&volume->drives) : phrase_of("%s", volume->name);
    struct phrase target = series->gpu ? pcie_name(series->gpu) : phrase_of("RAM");

    switch (series->path) {
    case MEASURE_RAM_TO_GPU:
        return phrase_of("RAM to %s", target.text);
    case MEASURE_GPU_TO_RAM:
        return phrase_of("%s to RAM", target.text);
    case MEASURE_BOTH_WAYS:
        return phrase_of("RAM to %s and back at once", target.text);
    default:
        return phrase_of("%s to %s", drives.text, target.text);
    }
}
