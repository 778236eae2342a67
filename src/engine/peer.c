#include "engine/peer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "engine/proof.h"

static_assert(PS_CHUNK_BYTES <= PENSTOCK_MAX_READ, "a chunk must be one read");

/* A buffer's memory on one device, and the read into it. */
struct landing {
    struct peer_memory memory;
    int number; /* the module's for it, or -errno */
    struct flight *flight;
    struct page_range span;
    struct peer_read read;
};

struct peer {
    int module; /* or -errno */
    unsigned running;
    int memory_errors[PS_MAX_DEVICES];
    struct landing landings[BUFFERS_PER_WORKER * PS_DEVICE_COUNT];
};

struct peer *peer_create(void)
{
    struct peer *peer = host_allocate(sizeof(*peer));

    peer->module = -ENOENT;
    return peer;
}

/* The module can be loaded, and volumes registered, while the engine runs. */
static int ask_module(struct peer *peer, const struct task *task, struct penstock_status *status)
{
    if (peer->module < 0)
        peer->module = storage_p2p_open();
    if (peer->module < 0)
        return peer->module;
    return storage_p2p_status(peer->module, storage_file_device(task->file), status);
}

bool peer_is_usable(struct peer *peer, const struct task *task)
{
    unsigned device = task->request.device;
    struct penstock_status status;
    char problem[PS_TEXT_BYTES];

    return ask_module(peer, task, &status) == 0 && !peer_memory_obstacle(device) &&
           !peer->memory_errors[device] &&
           !proof_failed(storage_file_device(task->file), &status, device, problem);
}

static void add_reason(struct task *task, const char *reason)
{
    char *problem = task->reply.problem;
    size_t used = strlen(problem);

    if (reason)
        snprintf(problem + used, PS_TEXT_BYTES - used, "%s%s", used ? "; " : "", reason);
}

void peer_explain(struct peer *peer, struct task *task)
{
    unsigned device = task->request.device;
    struct penstock_status status;
    char problem[PS_TEXT_BYTES];
    int error = ask_module(peer, task, &status);

    add_reason(task, peer_memory_obstacle(device));
    if (peer->memory_errors[device]) {
        snprintf(problem, sizeof(problem), "could not give the module a buffer: %s",
                 strerror(-peer->memory_errors[device]));
        add_reason(task, problem);
    }
    if (!error && proof_failed(storage_file_device(task->file), &status, device, problem))
        add_reason(task, problem);
    peer_explain_volume(peer, task);
}

void peer_explain_volume(struct peer *peer, struct task *task)
{
    struct storage_volume volume;
    struct penstock_status status;
    int error = ask_module(peer, task, &status);

    if (error && !storage_volume_of_file(&volume, storage_file_fd(task->file))) {
        add_reason(task, volume.problem);
        /* Advice to register it would mislead. */
        if (peer->module >= 0)
            return;
    }
    if (error)
        add_reason(task, storage_p2p_explain(error));
}

static struct landing *find_landing(struct peer *peer, const struct flight *flight)
{
    unsigned device = flight->task->request.device;
    struct landing *landing = peer->landings;

    for (; landing->memory.buffer; landing++)
        if (landing->memory.buffer == flight->buffer && landing->memory.device == device)
            return landing;

    int error = peer_memory_open(&landing->memory, flight->buffer, device);

    landing->number = error ? error : storage_p2p_add_buffer(peer->module, landing->memory.dmabuf);
    if (landing->number < 0) {
        peer->memory_errors[device] = landing->number;
        host_log("could not set up a buffer for peer-to-peer reads: %s",
                 strerror(-landing->number));
    }
    return landing;
}

bool peer_start(struct peer *peer, struct flight *flight, struct page_range span)
{
    struct landing *landing = find_landing(peer, flight);
    struct peer_read *read = &landing->read;

    if (landing->number < 0)
        return false;
    landing->flight = flight;
    landing->span = span;
    *read = (struct peer_read){.memory = &landing->memory,
                               .file = flight->task->file,
                               .file_offset = file_offset(flight->task, span.first),
                               .first_byte = page_bytes(span.first),
                               .bytes = page_bytes(span.count)};
    proof_prepare(read);

    struct penstock_read request = {.tag = (uint64_t)(landing - peer->landings),
                                    .file_offset = read->file_offset,
                                    .buffer_offset =
                                        (uint32_t)(landing->memory.pages_offset + read->first_byte),
                                    .length = (uint32_t)read->bytes,
                                    .buffer = (uint32_t)landing->number,
                                    .fd = storage_file_fd(read->file)};
    bool started = storage_p2p_start(peer->module, &request) == 0;

    peer->running += started;
    return started;
}

int peer_poll_fd(const struct peer *peer)
{
    return peer->running > 0 ? peer->module : -1;
}

/* The backend reads a few declined pages itself. For most of a chunk, one read here is quicker. */
static bool mark_declined(const struct landing *landing,
                          const struct penstock_completion *completion)
{
    uint8_t *sources = landing->flight->buffer->input.job.sources + landing->span.first;
    uint32_t declined = 0;

    for (uint32_t i = 0; i < landing->span.count; i++)
        declined += storage_p2p_declined(completion, page_bytes(i), PS_PAGE_BYTES);
    if (declined > landing->span.count / 2)
        return false;
    for (uint32_t i = 0; i < landing->span.count; i++)
        if (sources[i] == PS_SOURCE_FILE &&
            storage_p2p_declined(completion, page_bytes(i), PS_PAGE_BYTES))
            sources[i] = PS_SOURCE_UNREAD;
    return true;
}

/* They go by way of the host's buffer, which the GPU can read without waiting, a run at a time. */
static void upload_copied_pages(const struct landing *landing)
{
    struct flight *flight = landing->flight;
    struct page_range chunk = whole_chunk(flight->task);

    gather_copied_pages(flight, chunk);
    for (struct page_range run = {}; next_run(flight->task, chunk, PS_SOURCE_COPIED, &run);)
        peer_memory_copy(&landing->memory, landing->memory.pages + page_bytes(run.first),
                         flight->buffer->input.pages[run.first], page_bytes(run.count), false);
}

struct flight *peer_finish(struct peer *peer, bool *delivered)
{
    struct penstock_completion completion;

    if (peer->running == 0 || storage_p2p_finish(peer->module, &completion, false) < 0)
        return NULL;
    peer->running--;

    struct landing *landing = &peer->landings[completion.tag];
    struct flight *flight = landing->flight;

    *delivered = proof_accepts(&landing->read, &completion) && mark_declined(landing, &completion);
    if (*delivered) {
        upload_copied_pages(landing);
        flight->pages = landing->memory.device == PS_DEVICE_CPU ? landing->memory.pages : NULL;
        charge_time(flight, &flight->task->reply.read_ns);
    }
    return flight;
}
