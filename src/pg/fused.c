#include "pg/fused.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "pg/best.h"
#include "pg/explain.h"
#include "pg/having.h"
#include "pg/inner.h"
#include "pg/settings.h"

/* Of penstock.query_memory, what the joins leave for the sink: with none it could take no row. */
#define SINK_SHARE 0.0625

typedef enum Phase {
    PHASE_IDLE,
    PHASE_ENGINE,
    PHASE_STOCK, /* the stock plan yields what is left */
    PHASE_DONE,
} Phase;

typedef struct Fused {
    CustomScanState node;
    FusedKind kind;
    PlanState *stock;
    Pipeline *pipeline; /* NULL if the plan has turned out not to be one */
    Threshold threshold;
    List *having;

    Phase phase;
    MemoryContext run_context;
    Workspace workspace;
    Pass *pass;
    Harvest harvest;
    uint32 next_record;
    Best *best; /* NULL without a limit */
} Fused;

static int field(const CustomScanState *node, FusedField which)
{
    return list_nth_int(linitial(((const CustomScan *)node->ss.ps.plan)->custom_private), which);
}

/* EXPLAIN and shutdown see the plans that feed the joins, in place of the stock plan. */
static List *inner_plans(const Pipeline *pipeline, bool with_leaves)
{
    List *plans = with_leaves ? list_make1(pipeline->source) : NIL;
    ListCell *cell;

    foreach(cell, pipeline->stages) {
        const Stage *stage = lfirst(cell);

        plans = stage->inner_pipeline ? list_concat(plans, inner_plans(stage->inner_pipeline, true))
                                      : lappend(plans, stage->inner);
    }
    return plans;
}

static Pipeline *find_pipeline(Fused *fused)
{
    const Plan *plan = fused->stock->plan;
    bool aggregates = fused->kind == FUSED_AGGREGATE;
    List *columns = NIL;
    ListCell *cell;

    foreach(cell, plan->targetlist)
        columns = lappend(columns, aggregates ? lfirst_node(TargetEntry, cell)->expr
                                              : (Expr *)pipeline_output_column(
                                                    plan, foreach_current_index(cell) + 1));
    return pipeline_create(aggregates ? outerPlanState(fused->stock) : fused->stock,
                           fused->kind >= FUSED_DISTINCT ? PS_SINK_GROUP : PS_SINK_APPEND, NIL,
                           columns, fused->kind == FUSED_TOP_N ? &fused->threshold : NULL);
}

static void begin_fused(CustomScanState *node, EState *estate, int flags)
{
    Fused *fused = (Fused *)node;

    fused->kind = field(node, FUSED_KIND);
    fused->having = list_copy_tail(((CustomScan *)node->ss.ps.plan)->custom_private, 1);
    fused->threshold = (Threshold){.sort_operator = (Oid)field(node, FUSED_SORT_OPERATOR),
                                   .nulls_first = field(node, FUSED_NULLS_FIRST),
                                   .limit = field(node, FUSED_LIMIT)};
    fused->stock = ExecInitNode(linitial(((CustomScan *)node->ss.ps.plan)->custom_plans), estate,
                                flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
    fused->pipeline = find_pipeline(fused);
    node->custom_ps =
        fused->pipeline ? inner_plans(fused->pipeline, false) : list_make1(fused->stock);
}

static void leave_engine(Fused *fused)
{
    if (fused->pass)
        pass_end(fused->pass);
    if (fused->run_context) {
        link_close(fused->workspace.link);
        MemoryContextDelete(fused->run_context);
    }
    fused->pass = NULL;
    fused->run_context = NULL;
    fused->harvest.count = 0;
}

static void start_stock_plan(Fused *fused)
{
    leave_engine(fused);
    fused->phase =
        !fused->pipeline || pipeline_start_leftovers(fused->pipeline) ? PHASE_STOCK : PHASE_DONE;
    if (!fused->pipeline || fused->phase == PHASE_DONE)
        return;

    /*
     * Unless its input has changed, a hashed Aggregate answers a rescan from its old table. The
     * parameter is one that does not exist, so that nothing beneath it is computed again.
     */
    if (fused->kind == FUSED_AGGREGATE)
        outerPlanState(fused->stock)->chgParam =
            bms_add_member(outerPlanState(fused->stock)->chgParam,
                           list_length(fused->stock->state->es_plannedstmt->paramExecTypes));
    ExecReScan(fused->stock);
}

static void start(Fused *fused)
{
    const Plan *plan = fused->node.ss.ps.plan;
    Forecast forecast = {plan->plan_rows, fused->stock->plan->plan_width,
                         field(&fused->node, FUSED_MAY_STOP_EARLY)};
    int64 budget = (int64)penstock_settings.query_kilobytes * 1024;
    int64 for_sink = (int64)(SINK_SHARE * (double)budget);

    if (!fused->pipeline) {
        start_stock_plan(fused);
        return;
    }
    fused->run_context = AllocSetContextCreate(fused->node.ss.ps.state->es_query_cxt,
                                               "penstock pipeline", ALLOCSET_DEFAULT_SIZES);
    fused->workspace = (Workspace){.budget = budget - for_sink};
    fused->threshold.is_known = false;

    MemoryContext caller = MemoryContextSwitchTo(fused->run_context);
    fused->workspace.link =
        link_open(((Leaf *)linitial(fused->pipeline->leaves))->scan->ss.ss_currentRelation);
    if (fused->threshold.limit > 0)
        fused->best = best_create(&fused->threshold, field(&fused->node, FUSED_SORT_COLUMN));
    fused->pass = pass_begin(fused->pipeline, &fused->workspace, forecast);
    MemoryContextSwitchTo(caller);

    fused->phase = PHASE_ENGINE;
    fused->node.custom_ps = inner_plans(fused->pipeline, false);
    if (!link_is_up(fused->workspace.link) ||
        !inner_build_tables(fused->pipeline, &fused->workspace)) {
        fused->node.custom_ps = list_make1(fused->stock);
        start_stock_plan(fused);
    }
    fused->workspace.budget += for_sink;
}

/* Groups can be judged only if the harvest has all their rows. */
static void thin_out(Fused *fused, Harvest *harvest)
{
    MemoryContext caller = MemoryContextSwitchTo(fused->run_context);

    if (harvest->is_everything)
        having_thin_out(fused->having, harvest, fused->node.ss.ps.ps_ExprContext);
    if (fused->kind == FUSED_TOP_N || (fused->best && harvest->is_everything))
        best_thin_out(fused->best, harvest);
    MemoryContextSwitchTo(caller);
}

static bool store_engine_row(Fused *fused, TupleTableSlot *slot)
{
    Harvest *harvest = &fused->harvest;

    while (fused->next_record >= harvest->count) {
        if (!pass_next(fused->pass, harvest))
            return false;
        fused->next_record = 0;
        thin_out(fused, harvest);
    }

    MemoryContext caller =
        MemoryContextSwitchTo(fused->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    sink_store_record(harvest->sink, harvest_record(harvest, fused->next_record++),
                      harvest->strings, slot);
    MemoryContextSwitchTo(caller);
    return true;
}

static bool store_stock_row(Fused *fused, TupleTableSlot *slot)
{
    TupleTableSlot *row = ExecProcNode(fused->stock);
    int count = slot->tts_tupleDescriptor->natts;

    if (TupIsNull(row))
        return false;
    slot_getallattrs(row);
    ExecClearTuple(slot);
    memcpy(slot->tts_values, row->tts_values, (Size)count * sizeof(Datum));
    memcpy(slot->tts_isnull, row->tts_isnull, (Size)count);
    ExecStoreVirtualTuple(slot);
    return true;
}

static TupleTableSlot *execute_fused(CustomScanState *node)
{
    Fused *fused = (Fused *)node;
    PlanState *state = &node->ss.ps;
    TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

    ResetExprContext(state->ps_ExprContext);
    if (fused->phase == PHASE_IDLE)
        start(fused);
    if (fused->phase == PHASE_ENGINE && !store_engine_row(fused, slot))
        start_stock_plan(fused);
    if (fused->phase == PHASE_STOCK && !store_stock_row(fused, slot))
        fused->phase = PHASE_DONE;
    if (fused->phase == PHASE_DONE)
        return NULL;
    state->ps_ExprContext->ecxt_scantuple = slot;
    return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : slot;
}

static void end_fused(CustomScanState *node)
{
    Fused *fused = (Fused *)node;

    leave_engine(fused);
    if (fused->pipeline)
        pipeline_drop_leftovers(fused->pipeline);
    ExecEndNode(fused->stock);
}

static void rescan_fused(CustomScanState *node)
{
    Fused *fused = (Fused *)node;

    ExecClearTuple(node->ss.ss_ScanTupleSlot);
    leave_engine(fused);
    fused->phase = PHASE_IDLE;
    if (fused->pipeline) {
        pipeline_drop_leftovers(fused->pipeline);
        pipeline_rescan_inner_sides(fused->pipeline, node->ss.ps.chgParam);
    }
    if (node->ss.ps.chgParam)
        UpdateChangedParamSet(fused->stock, node->ss.ps.chgParam);
    ExecReScan(fused->stock);
}

static void explain(CustomScanState *node, List *ancestors, ExplainState *output)
{
    Fused *fused = (Fused *)node;

    if (!fused->pipeline || list_member_ptr(node->custom_ps, fused->stock))
        ExplainPropertyText("Device", "none", output);
    else
        explain_pipeline(fused->pipeline, fused->threshold.limit, ancestors, output);
}

static const CustomExecMethods execute_methods = {
    .CustomName = "PenstockPipeline",
    .BeginCustomScan = begin_fused,
    .ExecCustomScan = execute_fused,
    .EndCustomScan = end_fused,
    .ReScanCustomScan = rescan_fused,
    .ExplainCustomScan = explain,
};

Node *fused_create_state(CustomScan *plan)
{
    Fused *fused = (Fused *)newNode(sizeof(Fused), T_CustomScanState);

    fused->node.methods = &execute_methods;
    return (Node *)fused;
}

const CustomScanMethods penstock_agg_methods = {
    .CustomName = "PenstockAgg",
    .CreateCustomScanState = fused_create_state,
};
