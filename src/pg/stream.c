#include "pg/stream.h"

#include <fcntl.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "pg/clock.h"
#include "pg/compat.h"
#include "pg/settings.h"

/*
 * The window starts small, so that a LIMIT wastes little. It doubles whenever the backend has to
 * wait, and is also bounded by the shared memory that it fills.
 */
#define FIRST_WINDOW 2
#define WINDOW_PER_THREAD 8
#define WINDOW_BYTES (8u << 20)
#define CHUNK_SLOTS FIRST_LOOKUP_SLOT

/* A chunk that cannot be confirmed this many times goes through the buffer manager. */
#define FILE_ATTEMPTS 2

typedef struct Chunk {
    Piece piece;
    uint32 copied;
    uint32 attempts;
    XLogRecPtr map_lsn;
    bool ready;
    bool outdated; /* sent with an earlier program */
    uint8 read_path;
    uint8 sources[PS_CHUNK_PAGES]; /* PS_SOURCE_UNREAD: the engine has no answer for the block */
} Chunk;

struct Stream {
    Source *source;
    Pieces *pieces;
    uint64 counted_ns;
    BlockNumber segment_sent;
    bool spoiled;

    uint32 window;
    uint32 copied_in_flight;
    uint32 result_bytes; /* of the last chunk: the estimate for those in flight */

    /* The chunks in flight, oldest first, and the next page of the oldest. */
    uint8 order[CHUNK_SLOTS];
    uint32 oldest;
    uint32 in_flight;
    uint32 next_page;

    bool slot_in_use[CHUNK_SLOTS];
    Chunk chunks[CHUNK_SLOTS]; /* by slot */
};

Stream *stream_begin(Source *source)
{
    const Heap *heap = source->heap;
    Stream *stream = palloc(sizeof(Stream));

    memset(stream, 0, offsetof(Stream, chunks));
    stream->source = source;
    stream->counted_ns = clock_now_ns();
    stream->segment_sent = InvalidBlockNumber;
    stream->window = FIRST_WINDOW;
    source->visibility = visibility_permits_files(heap->relation, heap->snapshot)
                             ? visibility_begin(heap->relation, heap->block_count)
                             : NULL;
    stream->pieces = pieces_begin(source);
    return stream;
}

void stream_end(Stream *stream)
{
    if (stream->source->visibility)
        visibility_end(stream->source->visibility);
}

static bool has_sink(const Stream *stream)
{
    const struct ps_program *program = stream->source->link->program;

    return program && program->sink.kind != PS_SINK_NONE;
}

static void set_sources(Chunk *chunk, enum ps_page_source source)
{
    for (uint32 i = 0; i < chunk->piece.count; i++)
        chunk->sources[i] = ps_mask_has(&chunk->piece.to_read, i) ? source : PS_SOURCE_SKIPPED;
}

static void leave_to_caller(Chunk *chunk)
{
    set_sources(chunk, PS_SOURCE_UNREAD);
    chunk->ready = true;
}

static void lose_engine(Stream *stream)
{
    for (uint32 slot = 0; slot < CHUNK_SLOTS; slot++)
        if (stream->slot_in_use[slot] && !stream->chunks[slot].ready)
            leave_to_caller(&stream->chunks[slot]);
    pieces_lose_engine(stream->pieces);
    stream->spoiled |= has_sink(stream);
}

static int open_segment(Relation relation, BlockNumber segment)
{
    char *base = compat_heap_path(relation);
    char path[MAXPGPATH];

    snprintf(path, sizeof(path), segment > 0 ? "%s.%u" : "%s", base, segment);
    pfree(base);
    return OpenTransientFile(path, O_RDONLY | O_CLOEXEC);
}

static bool reads_file(const Chunk *chunk)
{
    return memchr(chunk->sources, PS_SOURCE_FILE, chunk->piece.count) != NULL;
}

/* Decides each block's source. Returns a segment file to send with the request, or -1. */
static int choose_sources(Stream *stream, Chunk *chunk, struct ps_request *request)
{
    const Source *source = stream->source;
    BlockNumber segment = chunk->piece.first / RELSEG_SIZE;
    struct ps_block_mask all_visible;

    set_sources(chunk, PS_SOURCE_COPIED);
    if (!source->visibility || chunk->attempts++ >= FILE_ATTEMPTS)
        return -1;

    chunk->map_lsn = visibility_classify(source->visibility, chunk->piece.first, chunk->piece.count,
                                         chunk->sources, &all_visible);
    request->cache.map_lsn = chunk->map_lsn;
    if (chunk->piece.fills_cache)
        request->to_cache = all_visible;
    if (segment == stream->segment_sent || !reads_file(chunk))
        return -1;

    int fd = open_segment(source->heap->relation, segment);
    if (fd >= 0)
        stream->segment_sent = segment;
    else /* the buffer manager will say what is wrong with the file */
        set_sources(chunk, PS_SOURCE_COPIED);
    return fd;
}

/* Bulk loads leave pages that are never initialised. They are settled here, having no rows. */
static void copy_pages(Stream *stream, Chunk *chunk, struct ps_slot *slot)
{
    stream->copied_in_flight -= chunk->copied;
    chunk->copied = 0;
    for (uint32 i = 0; i < chunk->piece.count; i++) {
        if (chunk->sources[i] != PS_SOURCE_COPIED)
            continue;
        heap_copy_visible(stream->source->heap, chunk->piece.first + i, (Page)slot->pages[i]);
        if (PageIsNew((Page)slot->pages[i])) {
            chunk->sources[i] = PS_SOURCE_SKIPPED;
            ps_mask_remove(&chunk->piece.to_read, i);
            stream->source->counters->of[COUNT_BLOCKS_SHARED_BUFFERS]++;
        } else {
            chunk->copied++;
        }
    }
    stream->copied_in_flight += chunk->copied;
}

static void send_chunk(Stream *stream, uint32 slot)
{
    const Source *source = stream->source;
    Chunk *chunk = &stream->chunks[slot];
    struct ps_request request = {.type = PS_REQUEST_CHUNK,
                                 .read_path = (uint8)penstock_settings.read_path,
                                 .verify_checksums = DataChecksumsEnabled(),
                                 .slot = slot,
                                 .first_block = chunk->piece.first,
                                 .file_block = chunk->piece.first % RELSEG_SIZE,
                                 .page_count = chunk->piece.count,
                                 .relation_blocks = source->heap->block_count,
                                 .cache = source->cache,
                                 .may_share = !source->link->device_is_named};

    chunk->ready = false;
    chunk->outdated = false;
    if (!source->link->program || !link_is_up(source->link)) {
        leave_to_caller(chunk);
        return;
    }

    int fd = choose_sources(stream, chunk, &request);

    copy_pages(stream, chunk, link_slot(source->link, slot));
    memcpy(request.sources, chunk->sources, chunk->piece.count);
    chunk->ready = fd < 0 && ps_mask_is_empty(&chunk->piece.to_read);

    bool sent = chunk->ready || link_send(source->link, &request, fd);
    if (fd >= 0)
        CloseTransientFile(fd);
    if (!sent)
        lose_engine(stream);
}

static void send_afresh(Stream *stream, uint32 slot)
{
    stream->chunks[slot].attempts = 0;
    send_chunk(stream, slot);
}

void stream_restart_chunks(Stream *stream)
{
    for (uint32 slot = 0; slot < CHUNK_SLOTS; slot++) {
        if (stream->slot_in_use[slot] && stream->chunks[slot].ready)
            send_afresh(stream, slot);
        else if (stream->slot_in_use[slot])
            stream->chunks[slot].outdated = true;
    }
}

static bool window_has_room(const Stream *stream)
{
    uint64 bytes = (uint64)stream->copied_in_flight * BLCKSZ +
                   (uint64)stream->in_flight * stream->result_bytes;

    return stream->in_flight < FIRST_WINDOW ||
           (stream->in_flight < stream->window && bytes < WINDOW_BYTES);
}

/*
 * Takes the lowest free slots, so that a small window keeps to the same memory. Returns
 * PIECE_READY if it is the window that has run out.
 */
static PieceStatus fill_window(Stream *stream)
{
    for (uint32 slot = 0; window_has_room(stream); slot++) {
        Piece piece;

        if (stream->slot_in_use[slot])
            continue;

        PieceStatus status = pieces_next(stream->pieces, &piece);
        if (status != PIECE_READY)
            return status;
        stream->chunks[slot] = (Chunk){.piece = piece};
        stream->slot_in_use[slot] = true;
        stream->order[(stream->oldest + stream->in_flight++) % CHUNK_SLOTS] = (uint8)slot;
        send_chunk(stream, slot);
    }
    return PIECE_READY;
}

static void note_result_size(Stream *stream, uint32 slot)
{
    const struct ps_result *result = &link_slot(stream->source->link, slot)->result;
    const Chunk *chunk = &stream->chunks[slot];

    stream->result_bytes = 0;
    for (uint32 i = 0; i < chunk->piece.count; i++)
        stream->result_bytes += result->pages[i].bytes;
    link_note_use(stream->source->link, slot, stream->result_bytes + chunk->copied * BLCKSZ);
}

/* Confirms at once, not when the rows are wanted: the less time passes, the less can change. */
static void accept_chunk(Stream *stream, const struct ps_reply *reply)
{
    const Source *source = stream->source;
    Chunk *chunk = &stream->chunks[reply->slot];

    if (reply->status != PS_REPLY_DONE)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("penstock.read_path \"%s\" cannot be used for \"%s\": %s",
                       read_path_name(penstock_settings.read_path),
                       RelationGetRelationName(source->heap->relation), reply->problem),
                errhint("With penstock.read_path = auto, scans use whatever is available."));
    note_result_size(stream, reply->slot);
    if (chunk->outdated) {
        send_afresh(stream, reply->slot);
        return;
    }
    chunk->read_path = reply->read_path;
    chunk->ready = !reads_file(chunk) ||
                   visibility_confirm(source->visibility, chunk->piece.first, chunk->piece.count,
                                      chunk->sources, chunk->map_lsn);

    if (has_sink(stream) &&
        (!chunk->ready || memchr(chunk->sources, PS_SOURCE_UNREAD, chunk->piece.count))) {
        source->counters->of[COUNT_CHUNKS_RETRIED]++;
        stream->spoiled = chunk->ready = true;
    } else if (!chunk->ready) {
        source->counters->of[COUNT_CHUNKS_RETRIED]++;
        send_chunk(stream, reply->slot);
    }
}

/* Returns whether it had to wait. */
static bool receive_reply(Stream *stream)
{
    Link *link = stream->source->link;
    uint64 *count = stream->source->counters->of;
    uint64 waited_before = count[COUNT_WAIT_NS];
    struct ps_reply reply;

    if (!link_receive(link, &reply, &count[COUNT_WAIT_NS])) {
        lose_engine(stream);
        return false;
    }
    count[reply.device == PS_DEVICE_CPU ? COUNT_CHUNKS_CPU : COUNT_CHUNKS_GPU]++;
    count[COUNT_READ_NS] += reply.read_ns;
    count[COUNT_DEVICE_NS] += reply.device_ns;
    stream->spoiled |= reply.sink_failed;
    if (reply.slot >= FIRST_LOOKUP_SLOT)
        pieces_accept_reply(stream->pieces, &reply);
    else
        accept_chunk(stream, &reply);
    return count[COUNT_WAIT_NS] > waited_before;
}

static void count_elapsed(Stream *stream)
{
    uint64 now = clock_now_ns();

    stream->source->counters->of[COUNT_ELAPSED_NS] += now - stream->counted_ns;
    stream->counted_ns = now;
}

/* A lookup's reply can make room for more chunks while the oldest is still out. */
static void await_chunk(Stream *stream, const Chunk *chunk)
{
    bool waited = false;

    while (!chunk->ready) {
        waited |= receive_reply(stream);
        if (!chunk->ready && !stream->spoiled)
            fill_window(stream);
    }
    if (waited)
        stream->window = Min(
            stream->window * 2,
            Min(stream->source->link->channel->engine.threads * WINDOW_PER_THREAD, CHUNK_SLOTS));
    count_elapsed(stream);
}

static void retire_oldest(Stream *stream)
{
    uint32 slot = stream->order[stream->oldest];

    stream->slot_in_use[slot] = false;
    stream->copied_in_flight -= stream->chunks[slot].copied;
    stream->oldest = (stream->oldest + 1) % CHUNK_SLOTS;
    stream->in_flight--;
    stream->next_page = 0;
}

static void abandon(Stream *stream)
{
    Link *link = stream->source->link;

    while (link_is_up(link) && link->channel->outstanding > 0)
        receive_reply(stream);
    while (stream->in_flight > 0)
        retire_oldest(stream);
    pieces_discard(stream->pieces);
}

/* Gets a chunk in flight, if the table has any left. */
static bool advance(Stream *stream)
{
    while (!stream->spoiled && fill_window(stream) == PIECE_WAITING && stream->in_flight == 0)
        receive_reply(stream);
    if (stream->spoiled)
        abandon(stream);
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

/* Moves `next_page` to a block that was to be read, in the oldest chunk or a later one. */
static bool find_next_page(Stream *stream)
{
    while (stream->in_flight > 0 || advance(stream)) {
        const Chunk *chunk = &stream->chunks[stream->order[stream->oldest]];

        /* Also if all its pages have been returned: it may have been sent again since. */
        if (!chunk->ready)
            await_chunk(stream, chunk);
        for (; stream->next_page < chunk->piece.count; stream->next_page++)
            if (ps_mask_has(&chunk->piece.to_read, stream->next_page))
                return true;
        retire_oldest(stream);
        if (!advance(stream))
            break;
    }
    return false;
}

bool stream_next(Stream *stream, StreamPage *page)
{
    if (!find_next_page(stream))
        return false;

    const Source *source = stream->source;
    uint32 slot = stream->order[stream->oldest];
    const Chunk *chunk = &stream->chunks[slot];
    uint32 index = stream->next_page++;

    *page = (StreamPage){.block = chunk->piece.first + index};
    if (chunk->sources[index] == PS_SOURCE_UNREAD)
        return true;

    const struct ps_result *result = &link_slot(source->link, slot)->result;
    const struct ps_page_result *entry = &result->pages[index];

    if (entry->status == PS_PAGE_DONE) {
        page->rows = result->rows + entry->offset;
        page->row_count = entry->rows;
        page->tuple_count = entry->tuples;
        source->counters->of[block_counter(chunk, index)]++;
        source->counters->of[COUNT_TUPLES] += entry->tuples;
        if (chunk->sources[index] == PS_SOURCE_FILE)
            pgstat_count_buffer_read(source->heap->relation);
    }
    return true;
}

bool stream_was_spoiled(Stream *stream)
{
    bool spoiled = stream->spoiled;

    stream->spoiled = false;
    return spoiled;
}
