#include "pg/pieces.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "pg/clock.h"
#include "pg/compat.h"
#include "pg/settings.h"

#define LOOKUP_SLOTS (PS_ARENA_SLOTS - FIRST_LOOKUP_SLOT)
#define FIRST_WINDOW 2

/* A GPU wants few large launches. On the CPU a span is one thread's work. */
#define GPU_SPAN_PIECES PS_LOOKUP_PIECES
#define CPU_SPAN_PIECES 16

/* Parallel processes take at most this share of what is left, so that they finish together. */
#define SHARED_SPAN_SHARE 64

typedef struct Span {
    BlockNumber next; /* the first block not yet handed out */
    BlockNumber end;
    uint32 piece; /* the number of that block's piece */
    bool looked_up;
    bool ready;
} Span;

struct Pieces {
    Source *source;
    uint32 window;
    uint32 pieces_claimed;
    uint32 oldest;
    uint32 count;
    Span spans[LOOKUP_SLOTS];
};

void pieces_name_file(Relation relation, struct ps_file *file)
{
    BufferTag tag;
    char *path = compat_heap_path(relation);

    /* In every version, a tag begins with the tablespace, the database and the file. */
    compat_buffer_tag(&tag, relation, 0);
    memcpy(file, &tag, offsetof(struct ps_file, path));
    strlcpy(file->path, path, sizeof(file->path));
    pfree(path);
}

Pieces *pieces_begin(Source *source)
{
    Pieces *pieces = palloc0(sizeof(Pieces));

    pieces->source = source;
    pieces->window = FIRST_WINDOW;
    source->uses_cache = penstock_settings.cache;
    /* A power of two, so that no piece straddles two segment files. */
    source->cache.piece_blocks = pg_prevpower2_32((uint32)penstock_settings.chunk_blocks);
    if (source->visibility)
        pieces_name_file(source->heap->relation, &source->cache.file);
    return pieces;
}

static bool has_sink(const Source *source)
{
    return source->link->program && source->link->program->sink.kind != PS_SINK_NONE;
}

static bool uses_cache(const Source *source)
{
    return source->uses_cache && source->visibility && link_is_up(source->link) &&
           source->link->program && source->link->program->instruction_count > 0;
}

/* A scan that returns rows may be stopped early, so its spans start small. */
static uint32 span_pieces(const Pieces *pieces, BlockNumber first)
{
    const Source *source = pieces->source;
    uint32 left = (source->end_block - first) / source->cache.piece_blocks;
    uint32 count = GPU_SPAN_PIECES;

    if (!uses_cache(source))
        return 1;
    if (source->link->device == PS_DEVICE_CPU && !source->mostly_skipped)
        count = Min(CPU_SPAN_PIECES, left / (2 * source->link->channel->engine.threads));
    if (!has_sink(source))
        count = Min(count, pieces->pieces_claimed);
    if (source->is_shared)
        count = Min(count, left / SHARED_SPAN_SHARE);
    return Max(count, 1);
}

static bool claim_span(Pieces *pieces, Span *span)
{
    const Source *source = pieces->source;
    uint32 piece_blocks = source->cache.piece_blocks;
    BlockNumber first = pg_atomic_read_u32(source->next_block);
    uint64 end;

    do {
        if (first >= source->end_block)
            return false;
        end = ((uint64)first / piece_blocks + span_pieces(pieces, first)) * piece_blocks;
        end = Min(end, ((uint64)first / PS_REGION_BLOCKS + 1) * PS_REGION_BLOCKS);
        end = Min(end, source->end_block);
    } while (!pg_atomic_compare_exchange_u32(source->next_block, &first, (BlockNumber)end));

    *span = (Span){.next = first, .end = (BlockNumber)end, .ready = true};
    pieces->pieces_claimed += ((BlockNumber)end - first) / piece_blocks;
    return true;
}

static struct ps_block_mask first_blocks(uint32 count)
{
    struct ps_block_mask mask = {{0}};

    for (uint32 i = 0; i * 64 < count; i++)
        mask.words[i] = count - i * 64 >= 64 ? PG_UINT64_MAX : (UINT64CONST(1) << count % 64) - 1;
    return mask;
}

static struct ps_block_mask apply_brin(const Source *source, BlockNumber first, uint32 count,
                                       struct ps_block_mask mask)
{
    for (uint32 i = 0; source->brin && i < count; i++)
        if (!brin_filter_may_match(source->brin, first + i))
            ps_mask_remove(&mask, i);
    return mask;
}

static void look_up(Pieces *pieces, uint32 index)
{
    Source *source = pieces->source;
    Span *span = &pieces->spans[index];
    struct ps_request request = {.type = PS_REQUEST_LOOKUP,
                                 .slot = FIRST_LOOKUP_SLOT + index,
                                 .first_block = span->next,
                                 .page_count = span->end - span->next,
                                 .relation_blocks = source->heap->block_count,
                                 .cache = source->cache};
    struct ps_block_mask *mask = link_slot(source->link, request.slot)->lookup.all_visible;
    bool any = false;

    request.cache.map_read_ns = clock_now_ns();
    request.cache.map_lsn = visibility_read_map(source->visibility, span->next, span->end,
                                                source->cache.piece_blocks, mask);
    for (BlockNumber block = span->next, count; block < span->end; block += count, mask++) {
        count = ps_blocks_left_in_piece(block, source->cache.piece_blocks, span->end);

        struct ps_block_mask wanted = apply_brin(source, block, count, *mask);
        if (ps_mask_is_empty(&wanted))
            *mask = wanted;
        any |= !ps_mask_is_empty(mask);
    }
    span->looked_up =
        any && !XLogRecPtrIsInvalid(request.cache.map_lsn) && link_send(source->link, &request, -1);
    span->ready = !span->looked_up;
}

static void fill_window(Pieces *pieces)
{
    const Source *source = pieces->source;
    uint32 window = !uses_cache(source) ? 1 : has_sink(source) ? LOOKUP_SLOTS : pieces->window;

    while (pieces->count < window) {
        uint32 index = (pieces->oldest + pieces->count) % LOOKUP_SLOTS;

        if (!claim_span(pieces, &pieces->spans[index]))
            return;
        pieces->count++;
        if (uses_cache(source))
            look_up(pieces, index);
    }
}

/* The engine has filtered these pages. Only those with a match are read, for their other columns.
 */
static void keep_matching_pages(Source *source, const uint16 *pages, uint32 tuples, Piece *piece,
                                struct ps_block_mask *settled)
{
    uint16 any = 0;

    for (uint32 i = 0; i < PS_CHUNK_PAGES; i++)
        any |= pages[i];
    for (uint32 i = 0; (any & PS_PAGE_MATCHES) && i < piece->count; i++) {
        if (pages[i] & PS_PAGE_MATCHES) {
            ps_mask_remove(settled, i);
            tuples -= pages[i] & ~PS_PAGE_MATCHES;
        }
    }
    source->counters->of[COUNT_TUPLES] += tuples;
    source->counters->of[COUNT_ROWS_REMOVED] += tuples;
}

static void apply_lookup(Source *source, const struct ps_lookup *lookup, uint32 number,
                         Piece *piece)
{
    uint8 outcome = lookup->outcomes[number];
    struct ps_block_mask settled = lookup->all_visible[number];

    piece->fills_cache = outcome == PS_PIECE_WANTED;
    if (outcome != PS_PIECE_CACHED && outcome != PS_PIECE_SKIPPED)
        return;
    if (outcome == PS_PIECE_CACHED && has_sink(source))
        source->counters->of[COUNT_TUPLES] += lookup->tuples[number];
    else if (outcome == PS_PIECE_CACHED)
        keep_matching_pages(source, lookup->pages[number], lookup->tuples[number], piece, &settled);

    source->counters->of[outcome == PS_PIECE_CACHED ? COUNT_BLOCKS_CACHED : COUNT_BLOCKS_SKIPPED] +=
        ps_mask_count(&settled);
    for (size_t i = 0; i < lengthof(settled.words); i++)
        piece->to_read.words[i] &= ~settled.words[i];
}

static void take_piece(Pieces *pieces, Span *span, Piece *piece)
{
    Source *source = pieces->source;
    uint32 count = ps_blocks_left_in_piece(span->next, source->cache.piece_blocks, span->end);

    *piece = (Piece){.first = span->next, .count = count, .to_read = first_blocks(count)};
    if (span->looked_up)
        apply_lookup(source, &link_slot(source->link, FIRST_LOOKUP_SLOT + pieces->oldest)->lookup,
                     span->piece, piece);
    if (source->brin) {
        uint32 before = ps_mask_count(&piece->to_read);

        piece->to_read = apply_brin(source, piece->first, count, piece->to_read);
        source->counters->of[COUNT_BLOCKS_SKIPPED] += before - ps_mask_count(&piece->to_read);
        piece->fills_cache &= ps_mask_count(&piece->to_read) == count;
    }
    span->next += count;
    span->piece++;
}

PieceStatus pieces_next(Pieces *pieces, Piece *piece)
{
    for (;;) {
        Span *span = &pieces->spans[pieces->oldest];

        fill_window(pieces);
        if (pieces->count == 0)
            return PIECES_FINISHED;
        if (!span->ready) {
            if (!pieces->source->is_shared)
                pieces->window = Min(pieces->window + 1, LOOKUP_SLOTS);
            return PIECE_WAITING;
        }
        while (span->next < span->end) {
            take_piece(pieces, span, piece);
            if (!ps_mask_is_empty(&piece->to_read))
                return PIECE_READY;
        }
        pieces->oldest = (pieces->oldest + 1) % LOOKUP_SLOTS;
        pieces->count--;
        CHECK_FOR_INTERRUPTS();
    }
}

void pieces_accept_reply(Pieces *pieces, const struct ps_reply *reply)
{
    pieces->spans[reply->slot - FIRST_LOOKUP_SLOT].ready = true;
}

void pieces_lose_engine(Pieces *pieces)
{
    for (uint32 i = 0; i < LOOKUP_SLOTS; i++) {
        pieces->spans[i].looked_up &= pieces->spans[i].ready;
        pieces->spans[i].ready = true;
    }
}

void pieces_discard(Pieces *pieces)
{
    pieces->count = 0;
}
