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
#include "engine/source.h"

/* From the page cache, the CPU reads and scans this many pages at a time, to stay in its L2. */
#define PIECE_PAGES 32u

/* How long a worker waits for a drive before it looks for new tasks. */
#define READ_POLL_NS 1000000

/* Backends must get a core at once: they hand out the work, and they serve other clients. */
#define WORKER_NICENESS 5

struct worker {
    struct flight flights[BUFFERS_PER_WORKER];
    struct source *source;
    struct cpu_scratch *scratch;
};

static void land(struct flight *flight, enum ps_reply_status status)
{
    task_finish(flight->task, status);
    flight->stage = STAGE_FREE;
}

static void scan_on_cpu(struct worker *worker, struct flight *flight, struct page_range range)
{
    struct buffer_input *input = &flight->buffer->input;
    struct task *task = flight->task;

    cpu_scan_pages(worker->scratch, task->program->code, &input->job, flight->pages, range.first,
                   range.count, &task_slot(task)->result);
    charge_time(flight, &task->reply.device_ns);
}

/* The whole chunk is in the buffer. */
static void scan_chunk(struct worker *worker, struct flight *flight)
{
    if (flight->task->request.device == PS_DEVICE_GPU) {
        uint32_t page_count = flight->task->request.page_count;

        gpu_launch(flight->buffer, flight->task->program, GPU_SCAN_PAGES,
                   flight->pages ? page_bytes(page_count) : 0,
                   (page_count + GPU_WARPS_PER_BLOCK - 1) / GPU_WARPS_PER_BLOCK);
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
        source_read_now(flight, whole_chunk(flight->task));
        scan_chunk(worker, flight);
        return;
    }
    for (uint32_t first = 0; first < page_count; first += PIECE_PAGES) {
        uint32_t left = page_count - first;
        struct page_range piece = {first, left < PIECE_PAGES ? left : PIECE_PAGES};

        source_read_now(flight, piece);
        scan_on_cpu(worker, flight, piece);
    }
    land(flight, PS_REPLY_DONE);
}

static void take_off(struct worker *worker, struct flight *flight, struct task *task)
{
    struct scan_job *job = &flight->buffer->input.job;

    flight->task = task;
    flight->since_ns = host_now_ns();
    *job = (struct scan_job){.first_block = task->request.first_block,
                             .page_count = task->request.page_count,
                             .verify_checksums = task->request.verify_checksums};
    memcpy(job->sources, task->request.sources, job->page_count);

    task->reply.read_path = (uint8_t)source_choose(worker->source, task);
    if (task->reply.read_path == PS_READ_AUTO) {
        land(flight, PS_REPLY_NO_READ_PATH);
    } else if (task->reply.read_path == PS_READ_PAGE_CACHE) {
        run_from_page_cache(worker, flight);
    } else {
        source_start(worker->source, flight);
        flight->stage = STAGE_READING;
    }
}

static bool finish_read(struct worker *worker, long wait_ns)
{
    struct flight *flight = source_finish(worker->source, wait_ns);

    if (flight)
        scan_chunk(worker, flight);
    return flight != NULL;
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
    worker->source = source_create();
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
