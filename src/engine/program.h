/* A validated, private copy of a backend's program, and what the cache needs to know of it. */
#ifndef PENSTOCK_ENGINE_PROGRAM_H
#define PENSTOCK_ENGINE_PROGRAM_H

#include <stdatomic.h>

#include "protocol/message.h"

#define MAX_CACHED_COLUMNS 48
#define MAX_RANGES 16

/* To the cache, column 0 of a task is the rows' positions, and the rest are its program's. */
#define CACHE_COLUMNS (MAX_CACHED_COLUMNS + 1)

/* A condition on a column that every row of the result meets. */
struct range {
    uint32_t load;
    uint32_t scale;
    bool keeps_nulls;
    int64_t low;
    int64_t high;
};

struct program {
    atomic_uint references;
    uint64_t id; /* never reused, so a device can tell whether it holds this one */

    /* The distinct COLUMN instructions, in attribute order. More than the maximum are not listed.
     */
    uint32_t load_count;
    struct ps_instruction loads[MAX_CACHED_COLUMNS + 1];

    uint32_t range_count;
    struct range ranges[MAX_RANGES];

    /* See sharing.h. A cost is a thread's nanoseconds for a page, or 0 while it is unknown. */
    atomic_uint shared_chunks;
    atomic_uint costs[PS_DEVICE_COUNT];

    alignas(8) struct ps_program code[];
};

/* Returns NULL and the reason if the bytes are not a valid program. */
struct program *program_copy(const void *bytes, size_t size, const char **problem);
void program_release(struct program *program);

#endif
