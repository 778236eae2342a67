#include "engine/source.h"

#include <stdio.h>
#include <string.h>

#include "storage/reader.h"

struct source {
    struct storage_reader reader;
    uint64_t page_cache_budget;
};

struct source *source_create(void)
{
    struct source *source = host_allocate(sizeof(*source));

    storage_reader_init(&source->reader, BUFFERS_PER_WORKER);
    source->page_cache_budget = host_memory_bytes() / 2;
    return source;
}

/* The smallest part of a range that holds all its pages from the file. */
static struct page_range file_span(const struct task *task, struct page_range range)
{
    const uint8_t *sources = task->request.sources;

    for (; range.count > 0 && sources[range.first] != PS_SOURCE_FILE; range.count--)
        range.first++;
    while (range.count > 0 && sources[range.first + range.count - 1] != PS_SOURCE_FILE)
        range.count--;
    return range;
}

static uint64_t file_offset(const struct task *task, uint32_t page)
{
    return ((uint64_t)task->request.file_block + page) * PS_PAGE_BYTES;
}

enum ps_read_path source_choose(struct source *source, struct task *task)
{
    enum ps_read_path wanted = task->request.read_path;
    struct page_range span = file_span(task, whole_chunk(task));

    if (span.count == 0 || wanted == PS_READ_PAGE_CACHE)
        return PS_READ_PAGE_CACHE;
    if (wanted == PS_READ_P2P) {
        snprintf(task->reply.problem, sizeof(task->reply.problem),
                 "this version has no kernel module for peer-to-peer reads");
        return PS_READ_AUTO;
    }

    const char *obstacle = storage_reader_obstacle(&source->reader, task->file);
    if (wanted == PS_READ_DIRECT && obstacle) {
        snprintf(task->reply.problem, sizeof(task->reply.problem), "%s failed: %m", obstacle);
        return PS_READ_AUTO;
    }
    if (wanted == PS_READ_DIRECT)
        return PS_READ_DIRECT;

    bool fits = page_bytes(task->request.relation_blocks) <= source->page_cache_budget;
    return !obstacle && storage_file_should_bypass_cache(task->file, file_offset(task, span.first),
                                                         page_bytes(span.count), fits)
               ? PS_READ_DIRECT
               : PS_READ_PAGE_CACHE;
}

/* A read of `span` got only `bytes`. */
static void mark_unread(struct flight *flight, struct page_range span, size_t bytes)
{
    uint8_t *sources = flight->buffer->input.job.sources;

    for (size_t i = span.first + bytes / PS_PAGE_BYTES; i < span.first + span.count; i++)
        if (sources[i] == PS_SOURCE_FILE)
            sources[i] = PS_SOURCE_UNREAD;
}

static void add_copied_pages(struct flight *flight, struct page_range range)
{
    struct buffer_input *input = &flight->buffer->input;

    for (uint32_t i = 0; i < range.count; i++)
        if (input->job.sources[range.first + i] == PS_SOURCE_COPIED)
            memcpy(input->pages[i], task_slot(flight->task)->pages[range.first + i], PS_PAGE_BYTES);
    flight->pages = input->pages[0];
    charge_time(flight, &flight->task->reply.read_ns);
}

void source_read_now(struct flight *flight, struct page_range range)
{
    struct task *task = flight->task;
    uint32_t end = range.first + range.count;

    for (struct page_range run = {range.first, 0}; run.first < end; run.first += run.count + 1) {
        for (run.count = 0; run.first + run.count < end &&
                            task->request.sources[run.first + run.count] == PS_SOURCE_FILE;)
            run.count++;
        if (run.count > 0)
            mark_unread(flight, run,
                        storage_file_read(task->file,
                                          flight->buffer->input.pages[run.first - range.first],
                                          page_bytes(run.count), file_offset(task, run.first)));
    }
    add_copied_pages(flight, range);
}

void source_start(struct source *source, struct flight *flight)
{
    struct task *task = flight->task;
    struct page_range span = file_span(task, whole_chunk(task));
    int error =
        storage_reader_start(&source->reader, task->file, flight->buffer->input.pages[span.first],
                             page_bytes(span.count), file_offset(task, span.first), flight);

    if (error)
        host_fail("could not submit a read: %s", strerror(-error));
}

struct flight *source_finish(struct source *source, long wait_ns)
{
    size_t bytes;
    struct flight *flight = storage_reader_finish(&source->reader, wait_ns, &bytes);

    if (flight) {
        mark_unread(flight, file_span(flight->task, whole_chunk(flight->task)), bytes);
        add_copied_pages(flight, whole_chunk(flight->task));
    }
    return flight;
}
