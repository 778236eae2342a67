#include "pg/best.h"

#include "lib/binaryheap.h"
#include "utils/lsyscache.h"

struct Best {
    Threshold *threshold;
    int column;
    int64 flip;       /* XORed into a rank, so that less is better */
    binaryheap *heap; /* the worst of the best is on top */
};

static int compare_ranks(Datum a, Datum b, void *unused)
{
    return (DatumGetInt64(a) > DatumGetInt64(b)) - (DatumGetInt64(a) < DatumGetInt64(b));
}

bool threshold_is_descending(const Threshold *threshold)
{
    return device_function(get_opcode(threshold->sort_operator))->imm == PS_GT;
}

Best *best_create(Threshold *threshold, int column)
{
    Best *best = palloc(sizeof(Best));

    *best = (Best){threshold, column, threshold_is_descending(threshold) ? -1 : 0,
                   binaryheap_allocate(threshold->limit, compare_ranks, NULL)};
    return best;
}

void best_tighten(Best *best, int64 rank)
{
    Threshold *threshold = best->threshold;

    if (!threshold->is_known || (rank ^ best->flip) < (threshold->bound ^ best->flip))
        threshold->bound = rank;
    threshold->is_known = true;
}

void best_offer(Best *best, int64 rank)
{
    binaryheap *heap = best->heap;

    rank ^= best->flip;
    if (heap->bh_size < heap->bh_space)
        binaryheap_add(heap, Int64GetDatum(rank));
    else if (rank < DatumGetInt64(binaryheap_first(heap)))
        binaryheap_replace_first(heap, Int64GetDatum(rank));
    else
        return;
    if (heap->bh_size == heap->bh_space)
        best_tighten(best, DatumGetInt64(binaryheap_first(heap)) ^ best->flip);
}

static bool rank_of(const Best *best, const Harvest *harvest, uint32 index, int64 *rank)
{
    return sink_rank_record(harvest->sink, harvest_record(harvest, index), best->column, rank);
}

void best_thin_out(Best *best, Harvest *harvest)
{
    uint32 kept = 0;
    int64 rank = 0;

    for (uint32 i = 0; i < harvest->count; i++)
        if (rank_of(best, harvest, i, &rank))
            best_offer(best, rank);
    if (!best->threshold->is_known)
        return;

    /* Equal numerics may rank a little apart. Records with no rank are for the sort to place. */
    int128 too_poor = (int128)(best->threshold->bound ^ best->flip) + PS_KEY_SCALES;
    for (uint32 i = 0; i < harvest->count; i++)
        if (!rank_of(best, harvest, i, &rank) || (rank ^ best->flip) < too_poor)
            harvest_move_record(harvest, kept++, i);
    harvest->count = kept;
}
