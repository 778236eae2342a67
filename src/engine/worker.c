/*
 * Each worker has a few buffers, each of them free, being read into, or on the GPU. While drives
 * and the GPU work on some, the thread fills or scans another; it sleeps only with nothing to do.
 */
#include "engine/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/gpu.h"
#include "engine/host.h"
#include "engine/inventory.h"
#include "engine/pulse.h"
#include "engine/queue.h"
#include "engine/routing.h"
#include "engine/run.h"
#include "engine/sharing.h"
#include "engine/source.h"
#include "engine/tables.h"

/* From the page cache, the CPU reads and scans this many pages at a time, to stay in its L2. */
#define SLICE_PAGES 32u

/* How long a worker waits for a drive: with a free buffer, it must also look for new tasks. */
#define SHORT_READ_WAIT_NS 1000000
#define LONG_READ_WAIT_NS 50000000

/* To turn to another client, a thread must merge its subtotals. With many, it stays this long. */
#define LONGEST_TURN_NS 4000000

/* Backends must get a core at once: they hand out the work, and they serve other clients. */
#define WORKER_NICENESS 5

/* The workers of one GPU. Without any GPU there is one crew. */
struct crew {
    unsigned gpu;
    unsigned size;
    int numa_node;
};

struct worker {
    struct crew crew;
    struct flight flights[BUFFERS_PER_WORKER];
    struct peer *peer;
    struct source *source;
    struct cpu_scratch *scratch;
    uint64_t turn_began_ns;
    enum idling idling; /* after its last task */
};

static void land(struct flight *flight, enum ps_reply_status status)
{
    task_finish(flight->task, status);
    flight->stage = STAGE_FREE;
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

/*
 * Answers the task that owes subtotals, if there is one. An `heir` that is about to be scanned for
 * the same sink takes them over: the backend reads no table while any task is unanswered.
 */
static void settle(struct worker *worker, const struct task *heir)
{
    struct flight *owing = oldest_in_stage(worker, STAGE_OWING);

    if (!owing)
        return;
    if (!heir || heir->program != owing->task->program || heir->tables[0] != owing->task->tables[0])
        cpu_finish(worker->scratch, owing->task->program->code, &owing->buffer->input.job);
    land(owing, PS_REPLY_DONE);
}

static void conclude(struct worker *worker, struct flight *flight)
{
    const struct task *task = flight->task;

    run_finish(flight, worker->scratch);
    if (task->request.device != PS_DEVICE_CPU) {
        land(flight, PS_REPLY_DONE);
        return;
    }
    flight->stage = STAGE_OWING;
    if (!cpu_finish_is_costly(task->program->code, &flight->buffer->input.job))
        settle(worker, NULL);
}

/* The whole chunk has been read. */
static void scan_chunk(struct worker *worker, struct flight *flight)
{
    settle(worker, flight->task);
    if (flight->task->request.device != PS_DEVICE_CPU) {
        run_pages_on_gpu(flight);
        flight->stage = STAGE_ON_GPU;
    } else {
        run_pages_on_cpu(flight, worker->scratch, whole_chunk(flight->task));
        conclude(worker, flight);
    }
}

static void run_from_page_cache(struct worker *worker, struct flight *flight)
{
    const struct ps_request *request = &flight->task->request;

    settle(worker, flight->task);
    if (request->device != PS_DEVICE_CPU || !ps_mask_is_empty(&request->to_cache)) {
        source_read_now(flight, whole_chunk(flight->task));
        scan_chunk(worker, flight);
        return;
    }
    for (uint32_t first = 0; first < request->page_count; first += SLICE_PAGES) {
        uint32_t left = request->page_count - first;
        struct page_range slice = {first, left < SLICE_PAGES ? left : SLICE_PAGES};

        source_read_now(flight, slice);
        run_pages_on_cpu(flight, worker->scratch, slice);
    }
    conclude(worker, flight);
}

static unsigned count_in_stage(const struct worker *worker, enum stage stage)
{
    unsigned count = 0;

    for (int i = 0; i < BUFFERS_PER_WORKER; i++)
        count += worker->flights[i].stage == stage;
    return count;
}

static void run_on_either_device(struct worker *worker, struct flight *flight)
{
    bool gpu_is_behind = count_in_stage(worker, STAGE_ON_GPU) == BUFFERS_PER_WORKER - 1;
    struct sample sample = sharing_place(flight, gpu_is_behind);

    run_from_page_cache(worker, flight);
    sharing_learn(sample);
}

static void start_chunk(struct worker *worker, struct flight *flight)
{
    struct task *task = flight->task;

    task->reply.read_path = (uint8_t)source_choose(worker->source, flight);
    if (task->reply.read_path == PS_READ_AUTO) {
        land(flight, PS_REPLY_NO_READ_PATH);
    } else if (task->reply.read_path == PS_READ_PAGE_CACHE && sharing_is_possible(task)) {
        run_on_either_device(worker, flight);
    } else if (task->reply.read_path == PS_READ_PAGE_CACHE) {
        run_from_page_cache(worker, flight);
    } else {
        source_start(worker->source, flight);
        flight->stage = STAGE_READING;
    }
}

static void look_up(struct worker *worker, struct flight *flight)
{
    settle(worker, flight->task);
    if (run_lookup(flight, worker->scratch))
        flight->stage = STAGE_ON_GPU;
    else
        conclude(worker, flight);
}

static void take_off(struct worker *worker, struct flight *flight, struct task *task)
{
    uint8_t type = task->request.type;

    flight->task = task;
    flight->since_ns = host_now_ns();
    if (type == PS_REQUEST_LIST || type == PS_REQUEST_ZONES || type == PS_REQUEST_EVICT) {
        inventory_serve(task);
        land(flight, PS_REPLY_DONE);
    } else if (type == PS_REQUEST_ROUTE) {
        routing_serve(worker->peer, task);
        land(flight, PS_REPLY_DONE);
    } else if (type != PS_REQUEST_CHUNK && type != PS_REQUEST_LOOKUP) {
        land(flight, tables_serve(flight, worker->scratch));
    } else if (!run_prepare(flight)) {
        land(flight, PS_REPLY_INVALID);
    } else if (type == PS_REQUEST_CHUNK) {
        start_chunk(worker, flight);
    } else {
        look_up(worker, flight);
    }
}

static bool finish_read(struct worker *worker, long wait_ns)
{
    struct flight *flight = source_finish(worker->source, wait_ns);

    if (flight)
        scan_chunk(worker, flight);
    return flight != NULL;
}

static void wait_for_gpu(struct worker *worker, struct flight *flight)
{
    if (flight->task->request.type == PS_REQUEST_LOOKUP)
        gpu_wait_alertly(flight->buffer);
    else
        gpu_finished(flight->buffer, true);
    conclude(worker, flight);
}

static struct flight *first_free(struct worker *worker)
{
    for (int i = 0; i < BUFFERS_PER_WORKER; i++)
        if (worker->flights[i].stage == STAGE_FREE)
            return &worker->flights[i];
    return NULL;
}

static struct task *take_task(struct worker *worker, const struct flight *owing, bool wait)
{
    bool stays = owing && host_now_ns() - worker->turn_began_ns < LONGEST_TURN_NS;
    struct client *favourite = stays ? owing->task->client : NULL;
    struct task *task =
        queue_take(worker->crew.gpu, favourite, wait ? worker->idling : IDLING_RETURN);

    if (task && task->client != favourite)
        worker->turn_began_ns = host_now_ns();
    if (task)
        worker->idling = ps_request_is_brief(&task->request) ? IDLING_POLL : IDLING_SLEEP;
    return task;
}

static void work_once(struct worker *worker)
{
    struct flight *reading = oldest_in_stage(worker, STAGE_READING);
    struct flight *on_gpu = oldest_in_stage(worker, STAGE_ON_GPU);
    struct flight *owing = oldest_in_stage(worker, STAGE_OWING);

    if (on_gpu && gpu_finished(on_gpu->buffer, false)) {
        conclude(worker, on_gpu);
        return;
    }

    /* New reads come before finished ones, so that the drives stay busy during a scan. */
    struct flight *idle = first_free(worker);
    struct task *task = idle ? take_task(worker, owing, !reading && !on_gpu && !owing) : NULL;

    if (task)
        take_off(worker, idle, task);
    if (owing && owing->stage == STAGE_OWING)
        settle(worker, NULL);

    long wait_ns = idle ? SHORT_READ_WAIT_NS : LONG_READ_WAIT_NS;
    if (reading && finish_read(worker, task || owing || on_gpu ? 0 : wait_ns))
        return;
    if (on_gpu && !task && !owing)
        wait_for_gpu(worker, on_gpu);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    id_t thread = (id_t)gettid();

    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + WORKER_NICENESS);
    host_place_thread(worker->crew.numa_node, worker->crew.size);
    worker->peer = peer_create();
    worker->source = source_create(worker->peer);
    for (pulse_watch_thread();; pulse_beat())
        work_once(worker);
    return NULL;
}

static void *map_memory(size_t bytes, int numa_node)
{
    void *memory = host_map(bytes);

    if (!memory)
        host_fail("could not allocate %zu bytes of buffers: %m", bytes);
    host_place_memory(memory, bytes, numa_node);
    return memory;
}

/* `gpu` is NULL if the crew has none. */
static void start_crew(struct crew crew, struct ps_device_info *gpu)
{
    struct buffer *buffers =
        map_memory(crew.size * BUFFERS_PER_WORKER * sizeof(*buffers), crew.numa_node);

    if (gpu)
        gpu_adopt(crew.gpu, buffers, crew.size * BUFFERS_PER_WORKER, gpu);
    for (unsigned i = 0; i < crew.size; i++) {
        struct worker *worker = host_allocate(sizeof(*worker));
        pthread_t thread;

        worker->crew = crew;
        worker->idling = IDLING_SLEEP;
        for (int j = 0; j < BUFFERS_PER_WORKER; j++)
            worker->flights[j].buffer = buffers++;
        worker->scratch = map_memory(cpu_scratch_bytes, crew.numa_node);
        errno = pthread_create(&thread, NULL, work, worker);
        if (errno)
            host_fail("could not start a worker thread: %m");
    }
}

void workers_start(const struct devices *devices, struct ps_greeting *engine)
{
    unsigned threads = engine->threads;

    queue_start(engine->device_count);
    if (devices->opened == 0)
        start_crew((struct crew){PS_DEVICE_GPU, threads, -1}, NULL);
    for (unsigned gpu = PS_DEVICE_GPU, crews = devices->opened; crews > 0; gpu++) {
        if (!devices->cards[gpu])
            continue;

        struct crew crew = {gpu, threads / crews--, devices->cards[gpu]->numa_node};
        start_crew(crew, &engine->devices[gpu]);
        threads -= crew.size;
    }
}
