#include "engine/source.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "engine/pulse.h"
#include "engine/routing.h"
#include "storage/reader.h"

struct source {
    struct storage_reader reader;
    struct peer *peer;
    uint64_t page_cache_budget;

    /* Flights that were meant for another path, and have been read from the page cache. */
    struct flight *ready[BUFFERS_PER_WORKER];
    unsigned ready_count;
};

struct source *source_create(struct peer *peer)
{
    struct source *source = host_allocate(sizeof(*source));

    storage_reader_init(&source->reader, BUFFERS_PER_WORKER);
    source->peer = peer;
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

static enum ps_read_path choose_freely(struct source *source, struct task *task)
{
    bool fits = page_bytes(task->request.relation_blocks) <= source->page_cache_budget;

    if (!storage_file_should_bypass_cache(task->file, fits))
        return PS_READ_PAGE_CACHE;
    if (peer_is_usable(source->peer, task) && routing_prefers_peer(task))
        return PS_READ_P2P;
    return storage_reader_obstacle(&source->reader, task->file) ? PS_READ_PAGE_CACHE
                                                                : PS_READ_DIRECT;
}

enum ps_read_path source_choose(struct source *source, struct flight *flight)
{
    struct task *task = flight->task;
    enum ps_read_path wanted = task->request.read_path;
    struct page_range span = file_span(task, whole_chunk(task));

    flight->is_resident =
        span.count > 0 && (wanted == PS_READ_AUTO || wanted == PS_READ_PAGE_CACHE) &&
        storage_file_is_resident(task->file, file_offset(task, span.first), page_bytes(span.count));
    if (span.count == 0 || flight->is_resident || wanted == PS_READ_PAGE_CACHE)
        return PS_READ_PAGE_CACHE;
    if (wanted == PS_READ_AUTO)
        return choose_freely(source, task);

    if (wanted == PS_READ_DIRECT) {
        const char *obstacle = storage_reader_obstacle(&source->reader, task->file);

        if (obstacle)
            snprintf(task->reply.problem, sizeof(task->reply.problem), "%s failed: %m", obstacle);
    } else if (!peer_is_usable(source->peer, task)) {
        peer_explain(source->peer, task);
    }
    return task->reply.problem[0] ? PS_READ_AUTO : wanted;
}

/* A read of `span` got only `bytes`. */
static void mark_unread(struct flight *flight, struct page_range span, size_t bytes)
{
    uint8_t *sources = flight->buffer->input.job.sources;

    for (size_t i = span.first + bytes / PS_PAGE_BYTES; i < span.first + span.count; i++)
        if (sources[i] == PS_SOURCE_FILE)
            sources[i] = PS_SOURCE_UNREAD;
}

static void complete_in_host_buffer(struct flight *flight, struct page_range range)
{
    gather_copied_pages(flight, range);
    flight->pages = flight->buffer->input.pages[0];
    charge_time(flight, &flight->task->reply.read_ns);
}

static size_t read_run(const struct flight *flight, struct page_range run, uint8_t *to)
{
    const struct task *task = flight->task;
    uint64_t offset = file_offset(task, run.first);

    return flight->is_resident
               ? storage_file_read_resident(task->file, to, page_bytes(run.count), offset)
               : storage_file_read(task->file, to, page_bytes(run.count), offset);
}

void source_read_now(struct flight *flight, struct page_range range)
{
    struct task *task = flight->task;

    pulse_rest();
    for (struct page_range run = {range.first, 0}; next_run(task, range, PS_SOURCE_FILE, &run);)
        mark_unread(flight, run,
                    read_run(flight, run, flight->buffer->input.pages[run.first - range.first]));
    pulse_beat();
    complete_in_host_buffer(flight, range);
}

/* With O_DIRECT if it can be, since this also takes what the module has declined. */
static void start_ordinary_read(struct source *source, struct flight *flight)
{
    struct task *task = flight->task;
    struct page_range span = file_span(task, whole_chunk(task));

    if (storage_reader_obstacle(&source->reader, task->file)) {
        task->reply.read_path = PS_READ_PAGE_CACHE;
        source_read_now(flight, whole_chunk(task));
        source->ready[source->ready_count++] = flight;
        return;
    }
    task->reply.read_path = PS_READ_DIRECT;

    int error =
        storage_reader_start(&source->reader, task->file, flight->buffer->input.pages[span.first],
                             page_bytes(span.count), file_offset(task, span.first), flight);

    if (error)
        host_fail("could not submit a read: %s", strerror(-error));
}

void source_start(struct source *source, struct flight *flight)
{
    struct task *task = flight->task;

    if (task->reply.read_path != PS_READ_P2P ||
        !peer_start(source->peer, flight, file_span(task, whole_chunk(task))))
        start_ordinary_read(source, flight);
}

static struct flight *take_finished(struct source *source)
{
    struct flight *flight;
    bool delivered;
    size_t bytes;

    while ((flight = peer_finish(source->peer, &delivered))) {
        if (delivered)
            return flight;
        start_ordinary_read(source, flight);
    }
    if (source->ready_count > 0)
        return source->ready[--source->ready_count];

    flight = storage_reader_finish(&source->reader, 0, &bytes);
    if (flight) {
        mark_unread(flight, file_span(flight->task, whole_chunk(flight->task)), bytes);
        complete_in_host_buffer(flight, whole_chunk(flight->task));
    }
    return flight;
}

struct flight *source_finish(struct source *source, long wait_ns)
{
    struct flight *flight = take_finished(source);

    if (flight || wait_ns == 0)
        return flight;

    struct pollfd paths[] = {{.fd = storage_reader_poll_fd(&source->reader), .events = POLLIN},
                             {.fd = peer_poll_fd(source->peer), .events = POLLIN}};

    ppoll(paths, 2, &(struct timespec){.tv_nsec = wait_ns}, NULL);
    return take_finished(source);
}
