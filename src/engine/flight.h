/* A task on its way through a worker, with the buffer that it occupies. */
#ifndef PENSTOCK_ENGINE_FLIGHT_H
#define PENSTOCK_ENGINE_FLIGHT_H

#include "engine/buffer.h"
#include "engine/host.h"
#include "engine/task.h"

#define BUFFERS_PER_WORKER 3

enum stage {
    STAGE_FREE,
    STAGE_READING,
    STAGE_ON_GPU,
};

struct flight {
    struct buffer *buffer;
    struct task *task;
    enum stage stage;
    uint64_t since_ns; /* when the present step began */

    /* Where the source put the pages, with PS_READ_SLACK after them. NULL: already on the GPU. */
    const uint8_t *pages;
};

/* Some of a chunk's pages. */
struct page_range {
    uint32_t first;
    uint32_t count;
};

static inline struct page_range whole_chunk(const struct task *task)
{
    return (struct page_range){0, task->request.page_count};
}

static inline size_t page_bytes(uint32_t pages)
{
    return (size_t)pages * PS_PAGE_BYTES;
}

static inline void charge_time(struct flight *flight, uint64_t *account)
{
    uint64_t now = host_now_ns();

    *account += now - flight->since_ns;
    flight->since_ns = now;
}

#endif
