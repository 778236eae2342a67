/*
 * Each worker has a few buffers, each of them free, being read into, or on the GPU. While drives
 * and the GPU work on some, the thread fills or scans another; it sleeps only with nothing to do.
 */
#include "engine/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/gpu.h"
#include "engine/host.h"
#include "engine/queue.h"
#include "storage/reader.h"

#define BUFFERS_PER_WORKER 3

/* From the page cache, the CPU reads and scans this many pages at a time, to stay in its L2. */
#define PIECE_PAGES 32u

/* How long a worker waits for a drive before it looks for new tasks. */
#define READ_POLL_NS 1000000

/* Backends must get a core at once: they hand out the work, and they serve other clients. */
#define WORKER_NICENESS 5

enum stage {
    STAGE_FREE,
    STAGE_READING,
    STAGE_ON_GPU,
};

struct page_range {
    uint32_t first;
    uint32_t count;
};

/* A buffer and the task in it. */
struct flight {
    struct buffer *buffer;
    struct task *task;
    enum stage stage;
    uint64_t since_ns; /* when the present step began */
};

struct worker {
    struct flight flights[BUFFERS_PER_WORKER];
    struct storage_reader reader;
    struct cpu_scratch *scratch;
};

static uint64_t page_cache_budget;

static void charge_time(struct flight *flight, uint64_t *account)
{
    uint64_t now = host_now_ns();

    *account += now - flight->since_ns;
    flight->since_ns = now;
}

static void land(struct flight *flight, enum ps_reply_status status)
{
    task_finish(flight->task, status);
    flight->stage = STAGE_FREE;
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

static struct page_range whole_chunk(const struct task *task)
{
    return (struct page_range){0, task->request.page_count};
}

static uint64_t file_offset(const struct task *task, uint32_t page)
{
    return ((uint64_t)task->request.file_block + page) * PS_PAGE_BYTES;
}

static size_t page_bytes(uint32_t pages)
{
    return (size_t)pages * PS_PAGE_BYTES;
}

/* After a read of a range's file span got `bytes`: marks what it missed, adds the copied pages. */
static void complete_pages(struct flight *flight, struct page_range range, size_t bytes,
                           uint8_t *pages)
{
    uint8_t *sources = flight->buffer->input.job.sources;
    size_t read_end = file_span(flight->task, range).first + bytes / PS_PAGE_BYTES;

    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        if (sources[i] == PS_SOURCE_COPIED)
            memcpy(pages + page_bytes(i - range.first), task_slot(flight->task)->pages[i],
                   PS_PAGE_BYTES);
        else if (i >= read_end)
            sources[i] = PS_SOURCE_UNREAD;
    }
    charge_time(flight, &flight->task->reply.read_ns);
}

/* Puts a range at the start of the buffer. */
static void read_from_page_cache(struct flight *flight, struct page_range range)
{
    struct task *task = flight->task;
    struct page_range span = file_span(task, range);
    uint8_t *pages = flight->buffer->input.pages[0];
    size_t bytes = 0;

    if (span.count > 0)
        bytes = storage_file_read(task->file, pages + page_bytes(span.first - range.first),
                                  page_bytes(span.count), file_offset(task, span.first));
    complete_pages(flight, range, bytes, pages);
}

static void scan_on_cpu(struct worker *worker, struct flight *flight, struct page_range range)
{
    struct buffer_input *input = &flight->buffer->input;
    struct task *task = flight->task;

    cpu_scan_pages(worker->scratch, task->program->code, &input->job, input->pages[0], range.first,
                   range.count, &task_slot(task)->result);
    charge_time(flight, &task->reply.device_ns);
}

/* The whole chunk is in the buffer. */
static void scan_chunk(struct worker *worker, struct flight *flight)
{
    if (flight->task->request.device == PS_DEVICE_GPU) {
        gpu_launch(flight->buffer, flight->task->program);
        flight->stage = STAGE_ON_GPU;
    } else {
        scan_on_cpu(worker, flight, whole_chunk(flight->task));
        land(flight, PS_REPLY_DONE);
    }
}

static void run_from_page_cache(struct worker *worker, struct flight *flight)
{
    uint32_t page_count = flight->task->request.page_count;

    if (flight->task->request.device == PS_DEVICE_GPU) {
        read_from_page_cache(flight, whole_chunk(flight->task));
        scan_chunk(worker, flight);
        return;
    }
    for (uint32_t first = 0; first < page_count; first += PIECE_PAGES) {
        uint32_t left = page_count - first;
        struct page_range piece = {first, left < PIECE_PAGES ? left : PIECE_PAGES};

        read_from_page_cache(flight, piece);
        scan_on_cpu(worker, flight, piece);
    }
    land(flight, PS_REPLY_DONE);
}

static void start_direct_read(struct worker *worker, struct flight *flight, struct page_range span)
{
    struct task *task = flight->task;
    int error =
        storage_reader_start(&worker->reader, task->file, flight->buffer->input.pages[span.first],
                             page_bytes(span.count), file_offset(task, span.first), flight);

    if (error)
        host_fail("could not submit a read: %s", strerror(-error));
    flight->stage = STAGE_READING;
}

/* Returns PS_READ_AUTO, with the reason in the reply, if the named path cannot be used. */
static enum ps_read_path choose_read_path(struct worker *worker, struct task *task,
                                          struct page_range span)
{
    enum ps_read_path wanted = task->request.read_path;

    if (span.count == 0 || wanted == PS_READ_PAGE_CACHE)
        return PS_READ_PAGE_CACHE;
    if (wanted == PS_READ_P2P) {
        snprintf(task->reply.problem, sizeof(task->reply.problem),
                 "this version has no kernel module for peer-to-peer reads");
        return PS_READ_AUTO;
    }

    const char *obstacle = storage_reader_obstacle(&worker->reader, task->file);
    if (wanted == PS_READ_DIRECT && obstacle) {
        snprintf(task->reply.problem, sizeof(task->reply.problem), "%s failed: %m", obstacle);
        return PS_READ_AUTO;
    }
    if (wanted == PS_READ_DIRECT)
        return PS_READ_DIRECT;

    bool fits = page_bytes(task->request.relation_blocks) <= page_cache_budget;
    return !obstacle && storage_file_should_bypass_cache(task->file, file_offset(task, span.first),
                                                         page_bytes(span.count), fits)
               ? PS_READ_DIRECT
               : PS_READ_PAGE_CACHE;
}

static void take_off(struct worker *worker, struct flight *flight, struct task *task)
{
    struct scan_job *job = &flight->buffer->input.job;
    struct page_range span = file_span(task, whole_chunk(task));

    flight->task = task;
    flight->since_ns = host_now_ns();
    *job = (struct scan_job){.first_block = task->request.first_block,
                             .page_count = task->request.page_count,
                             .verify_checksums = task->request.verify_checksums};
    memcpy(job->sources, task->request.sources, job->page_count);

    task->reply.read_path = (uint8_t)choose_read_path(worker, task, span);
    if (task->reply.read_path == PS_READ_PAGE_CACHE)
        run_from_page_cache(worker, flight);
    else if (task->reply.read_path == PS_READ_DIRECT)
        start_direct_read(worker, flight, span);
    else
        land(flight, PS_REPLY_NO_READ_PATH);
}

static bool finish_read(struct worker *worker, long wait_ns)
{
    size_t bytes;
    struct flight *flight = storage_reader_finish(&worker->reader, wait_ns, &bytes);

    if (!flight)
        return false;
    complete_pages(flight, whole_chunk(flight->task), bytes, flight->buffer->input.pages[0]);
    scan_chunk(worker, flight);
    return true;
}

static bool finish_on_gpu(struct flight *flight, bool wait)
{
    if (!gpu_finished(flight->buffer, wait))
        return false;

    const struct ps_result *from = &flight->buffer->gpu_result;
    struct ps_result *to = &task_slot(flight->task)->result;

    for (uint32_t i = 0; i < flight->task->request.page_count; i++) {
        struct ps_page_result page = from->pages[i];

        to->pages[i] = page;
        memcpy(to->rows + page.offset, from->rows + page.offset, page.bytes);
    }
    charge_time(flight, &flight->task->reply.device_ns);
    land(flight, PS_REPLY_DONE);
    return true;
}

static struct flight *oldest_in_stage(struct worker *worker, enum stage stage)
{
    struct flight *oldest = NULL;

    for (struct flight *flight = worker->flights; flight < worker->flights + BUFFERS_PER_WORKER;
         flight++)
        if (flight->stage == stage && (!oldest || flight->since_ns < oldest->since_ns))
            oldest = flight;
    return oldest;
}

static struct flight *first_free(struct worker *worker)
{
    for (int i = 0; i < BUFFERS_PER_WORKER; i++)
        if (worker->flights[i].stage == STAGE_FREE)
            return &worker->flights[i];
    return NULL;
}

static void work_once(struct worker *worker)
{
    struct flight *reading = oldest_in_stage(worker, STAGE_READING);
    struct flight *on_gpu = oldest_in_stage(worker, STAGE_ON_GPU);

    if (on_gpu && finish_on_gpu(on_gpu, false))
        return;

    /* New reads come before finished ones, so that the drives stay busy during a scan. */
    struct flight *idle = first_free(worker);
    struct task *task = idle ? queue_take(!reading && !on_gpu) : NULL;

    if (task)
        take_off(worker, idle, task);
    else if (!on_gpu)
        finish_read(worker, READ_POLL_NS);
    else if (!reading || !finish_read(worker, 0))
        finish_on_gpu(on_gpu, true);
    if (task && reading)
        finish_read(worker, 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    id_t thread = (id_t)gettid();

    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + WORKER_NICENESS);
    storage_reader_init(&worker->reader, BUFFERS_PER_WORKER);
    for (;;)
        work_once(worker);
    return NULL;
}

/* Huge pages make for fewer TLB misses, and for longer DMA segments. */
static struct buffer *allocate_buffers(unsigned count)
{
    size_t bytes = count * sizeof(struct buffer);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        host_fail("could not allocate %zu bytes of buffers: %m", bytes);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void workers_start(unsigned count, struct ps_device_info *gpu)
{
    static struct worker *workers;
    struct buffer *buffers = allocate_buffers(count * BUFFERS_PER_WORKER);

    page_cache_budget = host_memory_bytes() / 2;
    gpu_start(buffers, count * BUFFERS_PER_WORKER, gpu);
    workers = host_allocate(count * sizeof(*workers));
    for (unsigned i = 0; i < count; i++) {
        pthread_t thread;

        for (int j = 0; j < BUFFERS_PER_WORKER; j++)
            workers[i].flights[j].buffer = buffers++;
        workers[i].scratch = host_allocate(cpu_scratch_bytes);
        errno = pthread_create(&thread, NULL, work, &workers[i]);
        if (errno)
            host_fail("could not start a worker thread: %m");
    }
}
