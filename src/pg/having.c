#include "pg/having.h"

#include "nodes/makefuncs.h"

#include "pg/ranges.h"

/* Of a numeric that ranks by its mantissa. */
#define RANK_TYPMOD(scale) ((PS_MAX_SCALE << 16 | (scale)) + (int32)VARHDRSZ)

/* The argument that is not constant. */
static ListCell *compared(const OpExpr *call)
{
    return list_nth_cell(call->args, IsA(linitial(call->args), Const) ? 1 : 0);
}

static OpExpr *comparison_of(const OpExpr *clause, const PathTarget *target)
{
    int128 unused;
    ListCell *cell;

    if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
        return NULL;

    OpExpr *call = copyObject((OpExpr *)clause);
    const Aggref *total = lfirst(compared(call));

    foreach(cell, target->exprs)
        if (IsA(total, Aggref) && equal(total, lfirst(cell)))
            lfirst(compared(call)) = makeVar(1, (AttrNumber)(foreach_current_index(cell) + 1),
                                             total->aggtype, RANK_TYPMOD(0), InvalidOid, 0);
    return lfirst(compared(call)) != total && ranges_of_comparison(call, &unused, &unused) ? call
                                                                                           : NULL;
}

/* Only the first few, since a clause before them could raise an error for a group that they drop.
 */
List *having_comparisons(List *having, const PathTarget *target)
{
    List *comparisons = NIL;
    ListCell *cell;

    foreach(cell, having) {
        OpExpr *comparison = comparison_of(lfirst(cell), target);

        if (!comparison)
            break;
        comparisons = lappend(comparisons, comparison);
    }
    return comparisons;
}

static void thin_out(OpExpr *comparison, Harvest *harvest)
{
    Var *total = lfirst(compared(comparison));
    int column = total->varattno - 1;
    int scale = sink_rank_scale(harvest->sink, column);
    uint32 kept = 0;
    int128 low;
    int128 high;
    int64 rank;

    total->vartypmod = RANK_TYPMOD(Max(scale, 0));
    if (scale < 0 || !ranges_of_comparison(comparison, &low, &high))
        return;

    /* The ranks at either end stand for all totals beyond them. */
    for (uint32 i = 0; i < harvest->count; i++)
        if (!sink_rank_record(harvest->sink, harvest_record(harvest, i), column, &rank) ||
            (rank >= low && rank <= high) || rank == PG_INT64_MIN || rank == PG_INT64_MAX)
            harvest_move_record(harvest, kept++, i);
    harvest->count = kept;
}

void having_thin_out(List *comparisons, Harvest *harvest)
{
    ListCell *cell;

    foreach(cell, comparisons)
        thin_out(copyObject(lfirst_node(OpExpr, cell)), harvest);
}
