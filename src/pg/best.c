#include "pg/best.h"

#include "lib/binaryheap.h"
#include "utils/lsyscache.h"

struct Best {
    Threshold *threshold;
    int limit;
    int column;
    int64 flip;       /* XORed into a rank, so that less is better */
    binaryheap *heap; /* the worst of the best is on top */
};

static int compare_ranks(Datum a, Datum b, void *unused)
{
    return (DatumGetInt64(a) > DatumGetInt64(b)) - (DatumGetInt64(a) < DatumGetInt64(b));
}

Best *best_create(Threshold *threshold, int limit, int column)
{
    Best *best = palloc(sizeof(Best));
    bool descending = device_function(get_opcode(threshold->sort_operator))->imm == PS_GT;

    *best = (Best){threshold, limit, column, descending ? -1 : 0,
                   binaryheap_allocate(limit, compare_ranks, NULL)};
    return best;
}

static uint8 *record_at(const Harvest *harvest, uint32 index)
{
    return harvest->records + (Size)index * harvest->record_bytes;
}

static bool rank_of(const Best *best, const Harvest *harvest, uint32 index, int64 *rank)
{
    bool ranked = sink_rank_record(harvest->sink, record_at(harvest, index), best->column, rank);

    *rank ^= best->flip;
    return ranked;
}

void best_thin_out(Best *best, Harvest *harvest)
{
    uint32 kept = 0;
    int64 rank = 0;

    for (uint32 i = 0; i < harvest->count; i++) {
        if (!rank_of(best, harvest, i, &rank))
            continue;
        if (best->heap->bh_size < best->limit)
            binaryheap_add(best->heap, Int64GetDatum(rank));
        else if (rank < DatumGetInt64(binaryheap_first(best->heap)))
            binaryheap_replace_first(best->heap, Int64GetDatum(rank));
    }
    if (best->heap->bh_size < best->limit)
        return;

    int64 worst = DatumGetInt64(binaryheap_first(best->heap));
    best->threshold->bound = worst ^ best->flip;
    best->threshold->is_known = true;

    /* Equal numerics may rank a little apart. Records with no rank are for the sort to place. */
    for (uint32 i = 0; i < harvest->count; i++)
        if (!rank_of(best, harvest, i, &rank) || rank < (int128)worst + PS_KEY_SCALES)
            memmove(record_at(harvest, kept++), record_at(harvest, i), harvest->record_bytes);
    harvest->count = kept;
}
