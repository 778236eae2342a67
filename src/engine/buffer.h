/* The memory that one chunk passes through. There is a fixed number, allocated at start. */
#ifndef PENSTOCK_ENGINE_BUFFER_H
#define PENSTOCK_ENGINE_BUFFER_H

#include "kernels/job.h"

#define BUFFER_ALIGN 4096 /* for O_DIRECT */

/* The job and its pages are adjacent, so that one copy takes both to a GPU. */
struct buffer_input {
    struct scan_job job;
    uint8_t padding[BUFFER_ALIGN - sizeof(struct scan_job)];
    uint8_t pages[PS_CHUNK_PAGES][PS_PAGE_BYTES];
    uint8_t slack[BUFFER_ALIGN];
};

struct buffer {
    struct buffer_input input;
    struct ps_result gpu_result;
};

static_assert(sizeof(struct buffer) % BUFFER_ALIGN == 0, "an array's buffers must be aligned");

#endif
