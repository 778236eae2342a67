/* A task on its way through a worker, with the buffer that it occupies. */
#ifndef PENSTOCK_ENGINE_FLIGHT_H
#define PENSTOCK_ENGINE_FLIGHT_H

#include <string.h>

#include "engine/buffer.h"
#include "engine/host.h"
#include "engine/task.h"

#define BUFFERS_PER_WORKER 3

enum stage {
    STAGE_FREE,
    STAGE_READING,
    STAGE_ON_GPU,
    STAGE_OWING, /* scanned, but the thread still has subtotals for its sink */
};

struct flight {
    struct buffer *buffer;
    struct task *task;
    enum stage stage;
    bool is_resident;  /* in the page cache */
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

static inline uint64_t file_offset(const struct task *task, uint32_t page)
{
    return ((uint64_t)task->request.file_block + page) * PS_PAGE_BYTES;
}

/* Moves `run` on to the next pages of a range that have one source. Begin with {range.first, 0}. */
static inline bool next_run(const struct task *task, struct page_range range,
                            enum ps_page_source source, struct page_range *run)
{
    const uint8_t *sources = task->request.sources;
    uint32_t end = range.first + range.count;

    for (run->first += run->count; run->first < end && sources[run->first] != source;)
        run->first++;
    for (run->count = 0;
         run->first + run->count < end && sources[run->first + run->count] == source;)
        run->count++;
    return run->count > 0;
}

/* Puts the backend's copies in the buffer, which holds the range from its start. */
static inline void gather_copied_pages(struct flight *flight, struct page_range range)
{
    const struct task *task = flight->task;

    for (struct page_range run = {range.first, 0}; next_run(task, range, PS_SOURCE_COPIED, &run);)
        memcpy(flight->buffer->input.pages[run.first - range.first],
               task_slot(task)->pages[run.first], page_bytes(run.count));
}

static inline void charge_time(struct flight *flight, uint64_t *account)
{
    uint64_t now = host_now_ns();

    *account += now - flight->since_ns;
    flight->since_ns = now;
}

#endif
