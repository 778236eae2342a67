#include "pg/scan.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/explain.h"
#include "pg/filter.h"
#include "pg/fused.h"
#include "pg/rows.h"
#include "pg/shared.h"
#include "pg/stream.h"

#define LEARNING_BLOCKS 64

/* In a parallel scan, this is in the query's shared memory. */
typedef struct Progress {
    BlockNumber block_count;
    pg_atomic_uint32 next_block;
    SharedCounters worker_counters;
} Progress;

typedef struct PenstockScan {
    CustomScanState node;
    Heap heap;
    Filter filter;
    RowFormat format;

    Progress *shared_progress;
    Progress own_progress;
    bool started;
    Leftovers *restriction; /* NULL for all of the table */
    OffsetNumber last_item; /* of the block, under a restriction */

    BrinFilter *brin;
    MemoryContext stream_context;
    Source source;
    Stream *stream; /* NULL after the end, and once a cursor has moved backwards */

    /* The position: -1 is before the first block, and the block count is after the last. */
    int64 block;
    OffsetNumber item;

    /* The rest of the block: rows from the engine, or else the tuples of a copy. */
    const uint8 *rows;
    uint32 rows_left;
    bool on_copy;
    Page copy;
    HeapTupleData tuple;

    Counters counters;
    Counters worker_counters;
    MemoryContextCallback on_reset;
} PenstockScan;

/* A callback, so that scans which end in an error count too. */
static void publish_counters(void *argument)
{
    shared_counters_add(&penstock_shared->totals, &((PenstockScan *)argument)->counters);
}

static void begin_scan(CustomScanState *node, EState *estate, int flags)
{
    PenstockScan *scan = (PenstockScan *)node;

    scan->heap = (Heap){.relation = node->ss.ss_currentRelation, .snapshot = estate->es_snapshot};
    filter_init(&scan->filter, node);
    scan->brin = brin_filter_create(scan->heap.relation, scan->heap.snapshot,
                                    scan->filter.device_clauses, scan->filter.constants);
    rows_init(&scan->format, (CustomScan *)node->ss.ps.plan, node->ss.ss_ScanTupleSlot,
              &estate->es_tupleTable);
    node->ss.ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(scan->heap.relation);
    scan->on_reset = (MemoryContextCallback){.func = publish_counters, .arg = scan};
    MemoryContextRegisterResetCallback(estate->es_query_cxt, &scan->on_reset);
}

/* Once for each pass over the table, however many processes take part. */
static void start_progress(PenstockScan *scan, Progress *progress)
{
    progress->block_count = RelationGetNumberOfBlocks(scan->heap.relation);
    pg_atomic_init_u32(&progress->next_block, 0);
    pgstat_count_heap_scan(scan->heap.relation);
    scan->counters.of[COUNT_SCANS]++;
}

static void apply_constants(PenstockScan *scan)
{
    MemoryContext caller =
        MemoryContextSwitchTo(scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);

    link_set_program(
        scan->source.link,
        filter_compile(&scan->filter, RelationGetDescr(scan->heap.relation), scan->format.outputs));
    MemoryContextSwitchTo(caller);
    if (scan->brin)
        brin_filter_restart(scan->brin);
}

/* Starts a pass over the table, for this node or for a pipeline. */
static void open_source(PenstockScan *scan, Source *source, Link *link)
{
    MemoryContext caller = MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
    Progress *progress = scan->shared_progress ? scan->shared_progress : &scan->own_progress;

    if (!scan->shared_progress)
        start_progress(scan, progress);
    heap_start(&scan->heap, progress->block_count);
    scan->counters.of[COUNT_PROCESSES] = 1;
    *source = (Source){.heap = &scan->heap,
                       .link = link,
                       .counters = &scan->counters,
                       .brin = scan->brin,
                       .next_block = &progress->next_block,
                       .end_block = progress->block_count,
                       .is_shared = scan->shared_progress != NULL};
    link_report_scan(link, scan->heap.relation, progress->block_count, &scan->counters);
    MemoryContextSwitchTo(caller);
}

static void start(PenstockScan *scan)
{
    scan->started = true;
    scan->block = -1;
    scan->last_item = MaxOffsetNumber;
    constants_restart(scan->filter.constants);
    if (scan->restriction)
        return;
    scan->stream_context = AllocSetContextCreate(scan->node.ss.ps.state->es_query_cxt,
                                                 "penstock stream", ALLOCSET_DEFAULT_SIZES);

    MemoryContext caller = MemoryContextSwitchTo(scan->stream_context);
    open_source(scan, &scan->source, link_open(scan->node.ss.ss_currentRelation));
    scan->stream = stream_begin(&scan->source);
    MemoryContextSwitchTo(caller);
    apply_constants(scan);
}

void scan_lend_source(CustomScanState *node, Source *source, Link *link)
{
    PenstockScan *scan = (PenstockScan *)node;

    open_source(scan, source, link);
    if (scan->brin)
        brin_filter_restart(scan->brin);
}

void scan_restrict(CustomScanState *node, Leftovers *leftovers)
{
    ((PenstockScan *)node)->restriction = leftovers;
}

Counters scan_counters(const CustomScanState *node)
{
    const PenstockScan *scan = (const PenstockScan *)node;
    Counters total = scan->counters;

    for (int i = 0; i < ALL_COUNTERS; i++)
        total.of[i] += scan->worker_counters.of[i];
    return total;
}

static void end_stream(PenstockScan *scan)
{
    if (scan->stream) {
        stream_end(scan->stream);
        link_close(scan->source.link);
        MemoryContextDelete(scan->stream_context);
    }
    scan->stream = NULL;
    scan->rows_left = 0;
}

static void copy_block(PenstockScan *scan)
{
    if (!scan->copy)
        scan->copy = MemoryContextAlloc(scan->node.ss.ps.state->es_query_cxt, BLCKSZ);
    heap_copy_visible(&scan->heap, (BlockNumber)scan->block, scan->copy);
    scan->on_copy = true;
    scan->counters.of[COUNT_BLOCKS_SHARED_BUFFERS] += scan->last_item == MaxOffsetNumber;
}

static bool on_a_block(const PenstockScan *scan)
{
    return scan->block >= 0 && scan->block < scan->heap.block_count;
}

static bool next_streamed_block(PenstockScan *scan)
{
    StreamPage page;
    uint64 tuples_before = scan->counters.of[COUNT_TUPLES];

    if (constants_changed(scan->filter.constants)) {
        apply_constants(scan);
        stream_restart_chunks(scan->stream);
    }

    bool found = stream_next(scan->stream, &page);
    compat_count_tuples_returned(scan->heap.relation,
                                 scan->counters.of[COUNT_TUPLES] - tuples_before);
    if (!found) {
        end_stream(scan);
        scan->block = scan->heap.block_count;
        return false;
    }
    scan->block = page.block;
    scan->item = InvalidOffsetNumber;
    scan->rows = page.rows;
    scan->rows_left = page.row_count;
    scan->counters.of[COUNT_ROWS_REMOVED] += page.tuple_count - page.row_count;
    if (!page.rows)
        copy_block(scan);
    link_report_progress(scan->source.link);
    return true;
}

static bool next_leftover(PenstockScan *scan)
{
    BlockNumber block;
    OffsetNumber item;

    if (!leftovers_next(scan->restriction, &block, &item))
        return false;
    scan->item = item == InvalidOffsetNumber ? item : item - 1;
    scan->last_item = item == InvalidOffsetNumber ? MaxOffsetNumber : item;
    scan->on_copy = true;
    if (block != scan->block) {
        scan->block = block;
        copy_block(scan);
    }
    return true;
}

/* `step` is 1 or -1. Returns false at either end of the table. */
static bool next_block(PenstockScan *scan, int step)
{
    scan->on_copy = false;
    if (scan->restriction)
        return next_leftover(scan);
    if (scan->stream)
        return next_streamed_block(scan);

    scan->block = Max(Min(scan->block + step, (int64)scan->heap.block_count), -1);
    if (!on_a_block(scan))
        return false;
    copy_block(scan);
    scan->item = step > 0 ? InvalidOffsetNumber : PageGetMaxOffsetNumber(scan->copy) + 1;
    return true;
}

/* The engine reads only forwards. A cursor that turns round finishes as a stock scan would. */
static void turn_round(PenstockScan *scan)
{
    end_stream(scan);
    if (on_a_block(scan) && !scan->on_copy)
        copy_block(scan);
}

static bool next_tuple_of_copy(PenstockScan *scan, int step)
{
    OffsetNumber last = Min(PageGetMaxOffsetNumber(scan->copy), scan->last_item);

    for (int item = scan->item + step; item >= FirstOffsetNumber && item <= last; item += step) {
        scan->item = (OffsetNumber)item;
        if (heap_page_tuple(&scan->heap, scan->copy, (BlockNumber)scan->block, scan->item,
                            &scan->tuple)) {
            compat_count_tuples_returned(scan->heap.relation, scan->last_item == MaxOffsetNumber);
            return true;
        }
    }
    return false;
}

/* Stores the next row that the device has not removed, and says whether it has passed it. */
static bool next_row(PenstockScan *scan, int step, bool *decided)
{
    TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;

    for (;;) {
        CHECK_FOR_INTERRUPTS();
        if (scan->rows_left > 0) {
            const struct ps_row_header *header = (const struct ps_row_header *)scan->rows;

            *decided = !header->recheck;
            scan->item = header->item;
            scan->rows = rows_store_result(&scan->format, scan->rows, slot);
            scan->rows_left--;
            break;
        }
        if (scan->on_copy && next_tuple_of_copy(scan, step)) {
            *decided = false;
            rows_store_tuple(&scan->format, &scan->tuple, slot);
            break;
        }
        if (!next_block(scan, step))
            return false;
    }
    ItemPointerSet(&slot->tts_tid, (BlockNumber)scan->block, scan->item);
    return true;
}

static bool row_passes(PenstockScan *scan, bool decided)
{
    PlanState *state = &scan->node.ss.ps;
    FilterOutcome outcome;

    if (decided) {
        outcome = ExecQual(state->qual, state->ps_ExprContext) ? FILTER_PASSED
                                                               : FILTER_FAILED_LOCAL_CLAUSE;
    } else {
        outcome = filter_recheck(&scan->filter, state->ps_ExprContext);
        scan->counters.of[COUNT_ROWS_RECHECKED] += scan->filter.device_clauses || scan->restriction;
    }
    if (outcome == FILTER_FAILED_DEVICE_CLAUSE)
        scan->counters.of[COUNT_ROWS_REMOVED]++;
    else if (outcome == FILTER_FAILED_LOCAL_CLAUSE)
        InstrCountFiltered1(state, 1);
    return outcome == FILTER_PASSED;
}

const Filter *scan_learn_constants(CustomScanState *node, bool may_read)
{
    PenstockScan *scan = (PenstockScan *)node;
    ExprContext *econtext = node->ss.ps.ps_ExprContext;
    Filter *filter = &scan->filter;

    constants_restart(filter->constants);
    if (constants_are_known(filter->constants))
        return filter;

    BlockNumber blocks = may_read ? RelationGetNumberOfBlocks(scan->heap.relation) : 0;
    Page copy = palloc(BLCKSZ);
    HeapTupleData tuple;
    bool over = false;

    econtext->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
    for (BlockNumber block = 0; block < Min(blocks, LEARNING_BLOCKS) && !over; block++) {
        heap_copy_visible(&scan->heap, block, copy);
        for (OffsetNumber item = 1; item <= PageGetMaxOffsetNumber(copy) && !over; item++) {
            if (!heap_page_tuple(&scan->heap, copy, block, item, &tuple))
                continue;
            ResetExprContext(econtext);
            rows_store_tuple(&scan->format, &tuple, econtext->ecxt_scantuple);
            over = filter_recheck(filter, econtext) == FILTER_PASSED ||
                   constants_are_known(filter->constants);
        }
    }
    pfree(copy);
    return constants_are_known(filter->constants) ? filter : NULL;
}

/* Not through ExecScan(): a table with no row mark has nothing to do with EvalPlanQual. */
static TupleTableSlot *execute_scan(CustomScanState *node)
{
    PenstockScan *scan = (PenstockScan *)node;
    PlanState *state = &node->ss.ps;
    TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
    int step = ScanDirectionIsBackward(state->state->es_direction) ? -1 : 1;
    bool decided;

    if (!scan->started)
        start(scan);
    if (step < 0 && scan->stream)
        turn_round(scan);

    state->ps_ExprContext->ecxt_scantuple = slot;
    do {
        ResetExprContext(state->ps_ExprContext);
        if (!next_row(scan, step, &decided)) {
            ExecClearTuple(slot);
            return state->ps_ProjInfo ? ExecClearTuple(state->ps_ResultTupleSlot) : slot;
        }
    } while (!row_passes(scan, decided));
    return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : slot;
}

static void end_scan(CustomScanState *node)
{
    end_stream((PenstockScan *)node);
}

static void rescan(CustomScanState *node)
{
    PenstockScan *scan = (PenstockScan *)node;

    ExecClearTuple(node->ss.ss_ScanTupleSlot);
    end_stream(scan);
    scan->started = false;
    scan->on_copy = false;
}

static Size estimate_shared(CustomScanState *node, ParallelContext *context)
{
    return sizeof(Progress);
}

static void attach_shared(CustomScanState *node, shm_toc *toc, void *shared)
{
    ((PenstockScan *)node)->shared_progress = shared;
}

static void restart_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
    attach_shared(node, NULL, shared);
    start_progress((PenstockScan *)node, shared);
}

static void initialize_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
    shared_counters_init(&((Progress *)shared)->worker_counters);
    restart_shared(node, context, shared);
}

/* The last moment at which the shared memory exists. A cursor gets here after every fetch. */
static void shut_down(CustomScanState *node)
{
    PenstockScan *scan = (PenstockScan *)node;

    if (!scan->shared_progress)
        return;
    if (IsParallelWorker())
        shared_counters_add(&scan->shared_progress->worker_counters, &scan->counters);
    else
        counters_add_shared(&scan->worker_counters, &scan->shared_progress->worker_counters);
    end_stream(scan);
    scan->shared_progress = NULL;
}

static void explain(CustomScanState *node, List *ancestors, ExplainState *output)
{
    Counters total = scan_counters(node);

    explain_scan(node, &total, ancestors, output);
}

static const CustomExecMethods execute_methods = {
    .CustomName = PENSTOCK_SCAN_NAME,
    .BeginCustomScan = begin_scan,
    .ExecCustomScan = execute_scan,
    .EndCustomScan = end_scan,
    .ReScanCustomScan = rescan,
    .EstimateDSMCustomScan = estimate_shared,
    .InitializeDSMCustomScan = initialize_shared,
    .ReInitializeDSMCustomScan = restart_shared,
    .InitializeWorkerCustomScan = attach_shared,
    .ShutdownCustomScan = shut_down,
    .ExplainCustomScan = explain,
};

static Node *create_state(CustomScan *plan)
{
    if (plan->scan.scanrelid == 0)
        return fused_create_state(plan);

    PenstockScan *scan = (PenstockScan *)newNode(sizeof(PenstockScan), T_CustomScanState);
    scan->node.methods = &execute_methods;
    return (Node *)scan;
}

const CustomScanMethods penstock_scan_methods = {
    .CustomName = PENSTOCK_SCAN_NAME,
    .CreateCustomScanState = create_state,
};
