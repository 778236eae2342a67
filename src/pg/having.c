#include "pg/having.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "pg/planner.h"
#include "pg/ranges.h"

/* Of a numeric that ranks by its mantissa. */
#define RANK_TYPMOD(scale) ((PS_MAX_SCALE << 16 | (scale)) + (int32)VARHDRSZ)

static int side_of_bound(const OpExpr *call)
{
    return IsA(linitial(call->args), Const) || IsA(linitial(call->args), Param) ? 0 : 1;
}

static ListCell *compared(const OpExpr *call)
{
    return list_nth_cell(call->args, !side_of_bound(call));
}

static ListCell *bound_of(const OpExpr *call)
{
    return list_nth_cell(call->args, side_of_bound(call));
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
    if (lfirst(compared(call)) == total)
        return NULL;
    return IsA(lfirst(bound_of(call)), Param) || ranges_of_comparison(call, &unused, &unused)
               ? call
               : NULL;
}

/*
 * Only the first few, since a clause before them could raise an error for a group that they drop.
 * A parameter may run a subquery, which another clause could have spared PostgreSQL. Nor may it
 * change, since PostgreSQL would then judge the groups that it has kept.
 */
List *having_comparisons(const PlannerInfo *root, List *having, const PathTarget *target)
{
    bool allows_param = list_length(having) == 1 && !planner_may_be_correlated(root);
    List *comparisons = NIL;
    ListCell *cell;

    foreach(cell, having) {
        OpExpr *comparison = comparison_of(lfirst(cell), target);

        if (!comparison || (IsA(lfirst(bound_of(comparison)), Param) && !allows_param))
            break;
        comparisons = lappend(comparisons, comparison);
    }
    return comparisons;
}

static Const *value_of(Param *param, ExprContext *econtext)
{
    ExprState *state = ExecInitExprWithParams((Expr *)param, econtext->ecxt_param_list_info);
    bool is_null;
    Datum value = ExecEvalExpr(state, econtext, &is_null);

    return makeConst(param->paramtype, param->paramtypmod, param->paramcollid,
                     get_typlen(param->paramtype), value, is_null, get_typbyval(param->paramtype));
}

static void thin_out(OpExpr *comparison, Harvest *harvest, ExprContext *econtext)
{
    Var *total = lfirst(compared(comparison));
    int column = total->varattno - 1;
    int scale = sink_rank_scale(harvest->sink, column);
    uint32 kept = 0;
    int128 low;
    int128 high;
    int64 rank;

    if (harvest->count > 0 && IsA(lfirst(bound_of(comparison)), Param))
        lfirst(bound_of(comparison)) = value_of(lfirst(bound_of(comparison)), econtext);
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

void having_thin_out(List *comparisons, Harvest *harvest, ExprContext *econtext)
{
    ListCell *cell;

    foreach(cell, comparisons)
        thin_out(copyObject(lfirst_node(OpExpr, cell)), harvest, econtext);
}
