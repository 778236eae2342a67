/* Measured transfer rates, and the file that keeps them. docs/diagnosis.md has the format. */
#ifndef PENSTOCK_STORAGE_MEASURE_H
#define PENSTOCK_STORAGE_MEASURE_H

#include "storage/pci.h"

#define MEASURE_FORMAT_VERSION 1

struct json_object;

enum measure_path {
    MEASURE_DRIVE_TO_RAM,
    MEASURE_DRIVE_TO_GPU,
    MEASURE_RAM_TO_GPU,
    MEASURE_GPU_TO_RAM,
    MEASURE_BOTH_WAYS, /* the sum of the last two, run at once */
    MEASURE_PATH_COUNT,
};

/* What was measured. Samples of one series differ in request size and depth. */
struct measure_series {
    enum measure_path path;
    const struct pcie_device *gpu; /* NULL for drive to RAM */
    struct pcie_volume volume;     /* its name, and those of its drives that were read */
};

struct measure_sample {
    struct measure_series series;
    uint32_t request_bytes;
    uint32_t depth;          /* requests in flight, for each drive or direction */
    double bytes_per_second; /* the median of the rounds */
    double noise;            /* half their range, in bytes per second */
    double latency_seconds;  /* the mean time that a request took */
};

struct measurements {
    unsigned count;
    struct measure_sample *samples;
    struct json_object *machine; /* its identity and settings when it was measured */
};

/* An empty set that describes this machine. NULL if out of memory. */
struct measurements *measure_new(const struct pcie_topology *topology);
bool measure_add(struct measurements *measurements, const struct measure_sample *sample);
void measure_free(struct measurements *measurements);

/*
 * Returns NULL and fills `problem` if the file is missing, damaged or from other hardware. The
 * result points into `topology`, to which the GPUs in use must have been added.
 */
struct measurements *measure_load(const char *file, const struct pcie_topology *topology,
                                  struct phrase *problem);

/* The file's contents; the caller releases them. */
struct json_object *measure_to_json(const struct measurements *measurements);

/* The settings that differ, as "kernel 6.1 to 6.12, ..."; empty if none do. */
struct phrase measure_changes(const struct measurements *before, const struct measurements *after);

bool measure_same_series(const struct measure_series *a, const struct measure_series *b);

/* The fastest sample of a path, or NULL. Any of the pointers may be NULL. */
const struct measure_sample *measure_best(const struct measurements *measurements,
                                          enum measure_path path, const struct pcie_volume *volume,
                                          const struct pcie_device *gpu);

/* Whether `a` is below `b` by more than the noise of both, and by more than `fraction` of `b`. */
bool measure_slower(const struct measure_sample *a, const struct measure_sample *b,
                    double fraction);

const char *measure_path_name(enum measure_path path);                  /* "drive-to-ram" */
struct phrase measure_series_text(const struct measure_series *series); /* "nvme0n1 to RAM" */

#endif
