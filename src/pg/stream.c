#include "pg/stream.h"

#include <fcntl.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "pg/channel.h"
#include "pg/clock.h"
#include "pg/compat.h"
#include "pg/settings.h"
#include "pg/visibility.h"

/*
 * Chunks and the window both start small, so that a LIMIT wastes little. The window doubles
 * whenever the backend has to wait, and is also bounded by the shared memory that it fills.
 */
#define FIRST_CHUNK_BLOCKS 16
#define FIRST_WINDOW 2
#define WINDOW_PER_THREAD 8
#define WINDOW_BYTES (8u << 20)

/* A chunk that cannot be confirmed this many times goes through the buffer manager. */
#define FILE_ATTEMPTS 2

typedef struct Chunk {
    BlockNumber first;
    uint32 count;
    uint32 copied;
    uint32 attempts;
    XLogRecPtr map_lsn;
    bool ready;
    bool outdated; /* sent with an earlier program */
    uint8 read_path;
    uint8 sources[PS_CHUNK_PAGES]; /* PS_SOURCE_UNREAD: the engine has no answer for the block */
} Chunk;

struct Stream {
    MemoryContext context;
    MemoryContextCallback on_reset;
    const Heap *heap;
    pg_atomic_uint32 *next_block;
    Counters *counters;
    uint64 started_ns;

    Visibility *visibility; /* NULL if the files may not be read */
    Channel *channel;       /* NULL if there is no engine */
    struct ps_request request;
    bool device_is_named;
    struct ps_program *program;
    bool program_is_sent;
    BlockNumber segment_sent;

    uint32 window;
    uint32 blocks_claimed;
    uint32 copied_in_flight;
    uint32 result_bytes; /* of the last chunk: the estimate for those in flight */

    /* The chunks in flight, oldest first, and the next page of the oldest. */
    uint8 order[PS_ARENA_SLOTS];
    uint32 oldest;
    uint32 in_flight;
    uint32 next_page;

    bool slot_in_use[PS_ARENA_SLOTS];
    Chunk chunks[PS_ARENA_SLOTS]; /* by slot */
};

static int choose_device(const Channel *channel)
{
    if (penstock_settings.device != DEVICE_AUTO)
        return penstock_settings.device;
    return channel->engine.devices[PS_DEVICE_GPU].problem[0] ? PS_DEVICE_CPU : PS_DEVICE_GPU;
}

const char *stream_expected_device(void)
{
    if (penstock_settings.device != DEVICE_AUTO)
        return device_name(penstock_settings.device);

    Channel *channel = channel_acquire();
    if (!channel)
        return "none";

    int device = choose_device(channel);
    channel_release(channel);
    return device_name(device);
}

static void refuse_device(int device, const char *problem)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("penstock.device \"%s\" cannot be used: %s", device_name(device), problem),
            errhint("With penstock.device = auto, scans use whatever is available."));
}

static void close_channel(void *argument)
{
    Stream *stream = argument;

    if (stream->channel)
        channel_close(stream->channel);
}

static void connect_to_engine(Stream *stream)
{
    stream->on_reset = (MemoryContextCallback){.func = close_channel, .arg = stream};
    MemoryContextRegisterResetCallback(stream->context, &stream->on_reset);
    stream->channel = channel_acquire();
    stream->device_is_named = penstock_settings.device != DEVICE_AUTO;
    if (!stream->channel) {
        if (stream->device_is_named)
            refuse_device(penstock_settings.device, "penstock-engine is not running");
        return;
    }

    int device = choose_device(stream->channel);
    if (stream->channel->engine.devices[device].problem[0])
        refuse_device(device, stream->channel->engine.devices[device].problem);
    stream->request = (struct ps_request){.type = PS_REQUEST_CHUNK,
                                          .device = (uint8)device,
                                          .read_path = (uint8)penstock_settings.read_path,
                                          .verify_checksums = DataChecksumsEnabled(),
                                          .relation_blocks = stream->heap->block_count};
}

Stream *stream_begin(const Heap *heap, pg_atomic_uint32 *next_block, Counters *counters)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "penstock stream", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    Stream *stream = palloc(sizeof(Stream));

    memset(stream, 0, offsetof(Stream, chunks));
    stream->context = context;
    stream->heap = heap;
    stream->next_block = next_block;
    stream->counters = counters;
    stream->started_ns = clock_now_ns();
    stream->segment_sent = InvalidBlockNumber;
    stream->window = FIRST_WINDOW;
    if (visibility_permits_files(heap->relation, heap->snapshot))
        stream->visibility = visibility_begin(heap->relation, heap->block_count);
    connect_to_engine(stream);
    MemoryContextSwitchTo(caller);
    return stream;
}

void stream_end(Stream *stream)
{
    if (stream->visibility)
        visibility_end(stream->visibility);
    if (stream->channel)
        channel_release(stream->channel);
    stream->channel = NULL;
    MemoryContextDelete(stream->context);
}

static void leave_to_caller(Chunk *chunk)
{
    memset(chunk->sources, PS_SOURCE_UNREAD, chunk->count);
    chunk->ready = true;
}

static void lose_engine(Stream *stream)
{
    if (stream->device_is_named)
        refuse_device(stream->request.device, "penstock-engine stopped during the scan");
    for (uint32 slot = 0; slot < PS_ARENA_SLOTS; slot++)
        if (stream->slot_in_use[slot] && !stream->chunks[slot].ready)
            leave_to_caller(&stream->chunks[slot]);
}

static int open_segment(Relation relation, BlockNumber segment)
{
    char *base = compat_heap_path(relation);
    char path[MAXPGPATH];

    snprintf(path, sizeof(path), segment > 0 ? "%s.%u" : "%s", base, segment);
    pfree(base);
    return OpenTransientFile(path, O_RDONLY | O_CLOEXEC);
}

/* Decides each block's source. Returns a segment file to send with the request, or -1. */
static int choose_sources(Stream *stream, Chunk *chunk)
{
    BlockNumber segment = chunk->first / RELSEG_SIZE;

    if (stream->visibility && chunk->attempts++ < FILE_ATTEMPTS) {
        chunk->map_lsn =
            visibility_classify(stream->visibility, chunk->first, chunk->count, chunk->sources);
        if (segment == stream->segment_sent ||
            !memchr(chunk->sources, PS_SOURCE_FILE, chunk->count))
            return -1;

        int fd = open_segment(stream->heap->relation, segment);
        if (fd >= 0) {
            stream->segment_sent = segment;
            return fd;
        }
        /* The buffer manager will say what is wrong with the file. */
    }
    memset(chunk->sources, PS_SOURCE_COPIED, chunk->count);
    return -1;
}

static void copy_pages(Stream *stream, Chunk *chunk, struct ps_slot *slot)
{
    stream->copied_in_flight -= chunk->copied;
    chunk->copied = 0;
    for (uint32 i = 0; i < chunk->count; i++) {
        if (chunk->sources[i] == PS_SOURCE_COPIED) {
            heap_copy_visible(stream->heap, chunk->first + i, (Page)slot->pages[i]);
            chunk->copied++;
        }
    }
    stream->copied_in_flight += chunk->copied;
}

static void send_chunk(Stream *stream, uint32 slot_number)
{
    Chunk *chunk = &stream->chunks[slot_number];
    struct ps_request *request = &stream->request;

    if (!stream->program || !stream->channel || stream->channel->broken) {
        leave_to_caller(chunk);
        return;
    }

    struct ps_slot *slot = &stream->channel->arena->slots[slot_number];
    int fd = choose_sources(stream, chunk);

    copy_pages(stream, chunk, slot);
    request->slot = slot_number;
    request->first_block = chunk->first;
    request->file_block = chunk->first % RELSEG_SIZE;
    request->page_count = chunk->count;
    request->program_bytes = stream->program_is_sent ? 0 : stream->program->bytes;
    memcpy(request->sources, chunk->sources, chunk->count);
    memcpy(slot->program, stream->program, request->program_bytes);
    stream->program_is_sent = true;

    bool sent = channel_send(stream->channel, request, fd);
    if (fd >= 0)
        CloseTransientFile(fd);
    if (!sent)
        lose_engine(stream);
}

static void resend_chunk(Stream *stream, uint32 slot)
{
    Chunk *chunk = &stream->chunks[slot];

    chunk->ready = false;
    chunk->outdated = false;
    chunk->attempts = 0;
    send_chunk(stream, slot);
}

void stream_set_program(Stream *stream, const struct ps_program *program)
{
    if (stream->program)
        pfree(stream->program);
    stream->program = NULL;
    stream->program_is_sent = false;
    if (program)
        stream->program =
            memcpy(MemoryContextAlloc(stream->context, program->bytes), program, program->bytes);

    for (uint32 slot = 0; slot < PS_ARENA_SLOTS; slot++) {
        if (stream->slot_in_use[slot] && stream->chunks[slot].ready)
            resend_chunk(stream, slot);
        else if (stream->slot_in_use[slot])
            stream->chunks[slot].outdated = true;
    }
}

/* A chunk stays within one segment file and one page of the visibility map. */
static bool claim_blocks(Stream *stream, Chunk *chunk)
{
    uint32 wanted = Min(Max(stream->blocks_claimed / 4, FIRST_CHUNK_BLOCKS),
                        (uint32)penstock_settings.chunk_blocks);
    BlockNumber first = pg_atomic_read_u32(stream->next_block);
    uint32 count;

    do {
        if (first >= stream->heap->block_count)
            return false;
        count = Min(wanted, stream->heap->block_count - first);
        count = Min(count, RELSEG_SIZE - first % RELSEG_SIZE);
        count = Min(count, visibility_blocks_left_in_map_page(first));
    } while (!pg_atomic_compare_exchange_u32(stream->next_block, &first, first + count));

    *chunk = (Chunk){.first = first, .count = count};
    stream->blocks_claimed += count;
    return true;
}

static bool window_has_room(const Stream *stream)
{
    uint64 bytes = (uint64)stream->copied_in_flight * BLCKSZ +
                   (uint64)stream->in_flight * stream->result_bytes;

    return stream->in_flight < FIRST_WINDOW ||
           (stream->in_flight < stream->window && bytes < WINDOW_BYTES);
}

/* Takes the lowest free slots, so that a small window keeps to the same memory. */
static void fill_window(Stream *stream)
{
    for (uint32 slot = 0; window_has_room(stream); slot++) {
        if (stream->slot_in_use[slot])
            continue;
        if (!claim_blocks(stream, &stream->chunks[slot]))
            return;
        stream->slot_in_use[slot] = true;
        stream->order[(stream->oldest + stream->in_flight++) % PS_ARENA_SLOTS] = (uint8)slot;
        send_chunk(stream, slot);
    }
}

static void note_result_size(Stream *stream, uint32 slot)
{
    const struct ps_result *result = &stream->channel->arena->slots[slot].result;
    const Chunk *chunk = &stream->chunks[slot];
    uint32 *touched = &stream->channel->touched[slot];

    stream->result_bytes = 0;
    for (uint32 i = 0; i < chunk->count; i++)
        stream->result_bytes += result->pages[i].bytes;
    *touched = Max(*touched, stream->result_bytes + chunk->copied * BLCKSZ);
}

/* Confirms at once, not when the rows are wanted: the less time passes, the less can change. */
static void accept_reply(Stream *stream, const struct ps_reply *reply)
{
    Chunk *chunk = &stream->chunks[reply->slot];
    uint64 *count = stream->counters->of;

    if (reply->status != PS_REPLY_DONE)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("penstock.read_path \"%s\" cannot be used for \"%s\": %s",
                       read_path_name(stream->request.read_path),
                       RelationGetRelationName(stream->heap->relation), reply->problem),
                errhint("With penstock.read_path = auto, scans use whatever is available."));

    count[stream->request.device == PS_DEVICE_GPU ? COUNT_CHUNKS_GPU : COUNT_CHUNKS_CPU]++;
    count[COUNT_READ_NS] += reply->read_ns;
    count[COUNT_DEVICE_NS] += reply->device_ns;
    note_result_size(stream, reply->slot);
    if (chunk->outdated) {
        resend_chunk(stream, reply->slot);
        return;
    }
    chunk->read_path = reply->read_path;
    chunk->ready = chunk->copied == chunk->count ||
                   visibility_confirm(stream->visibility, chunk->first, chunk->count,
                                      chunk->sources, chunk->map_lsn);
    if (!chunk->ready) {
        count[COUNT_CHUNKS_RETRIED]++;
        send_chunk(stream, reply->slot);
    }
}

static void await_chunk(Stream *stream, const Chunk *chunk)
{
    uint64 waited_ns = 0;

    while (!chunk->ready) {
        struct ps_reply reply;

        if (channel_receive(stream->channel, &reply, &waited_ns))
            accept_reply(stream, &reply);
        else
            lose_engine(stream);
    }
    if (waited_ns > 0) {
        uint32 limit = Min(stream->channel->engine.threads * WINDOW_PER_THREAD, PS_ARENA_SLOTS);

        stream->window = Min(stream->window * 2, limit);
        stream->counters->of[COUNT_WAIT_NS] += waited_ns;
    }
}

static void count_elapsed(Stream *stream)
{
    uint64 now = clock_now_ns();

    stream->counters->of[COUNT_ELAPSED_NS] += now - stream->started_ns;
    stream->started_ns = now;
}

/* Moves on to the next chunk. Returns false if there is none. */
static bool advance(Stream *stream)
{
    if (stream->in_flight > 0) {
        uint32 slot = stream->order[stream->oldest];

        stream->slot_in_use[slot] = false;
        stream->copied_in_flight -= stream->chunks[slot].copied;
        stream->oldest = (stream->oldest + 1) % PS_ARENA_SLOTS;
        stream->in_flight--;
    }
    stream->next_page = 0;
    fill_window(stream);
    count_elapsed(stream);
    return stream->in_flight > 0;
}

static Counter block_counter(const Chunk *chunk, uint32 page)
{
    static const Counter by_read_path[] = {
        [PS_READ_P2P] = COUNT_BLOCKS_P2P,
        [PS_READ_DIRECT] = COUNT_BLOCKS_DIRECT,
        [PS_READ_PAGE_CACHE] = COUNT_BLOCKS_PAGE_CACHE,
    };

    return chunk->sources[page] == PS_SOURCE_FILE ? by_read_path[chunk->read_path]
                                                  : COUNT_BLOCKS_SHARED_BUFFERS;
}

bool stream_next(Stream *stream, StreamPage *page)
{
    if ((stream->in_flight == 0 ||
         stream->next_page == stream->chunks[stream->order[stream->oldest]].count) &&
        !advance(stream))
        return false;

    uint32 slot = stream->order[stream->oldest];
    const Chunk *chunk = &stream->chunks[slot];
    uint32 index = stream->next_page++;

    if (!chunk->ready) {
        await_chunk(stream, chunk);
        count_elapsed(stream);
    }
    *page = (StreamPage){.block = chunk->first + index};
    if (chunk->sources[index] == PS_SOURCE_UNREAD)
        return true;

    const struct ps_result *result = &stream->channel->arena->slots[slot].result;
    const struct ps_page_result *entry = &result->pages[index];

    if (entry->status == PS_PAGE_DONE) {
        page->rows = result->rows + entry->offset;
        page->row_count = entry->rows;
        page->tuple_count = entry->tuples;
        stream->counters->of[block_counter(chunk, index)]++;
    }
    return true;
}
