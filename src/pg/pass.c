#include "pg/pass.h"

#include "executor/execPartition.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/guess.h"
#include "pg/scan.h"

/* 16 GB. With the bound on rows below, it keeps an accumulator's pieces from overflowing. */
#define MAX_ROUND_BLOCKS (1u << 21)
#define MAX_ROUND_ROWS (UINT64CONST(1) << 31)

#define ROUND_GROWTH 32
#define ROUND_SHRINKAGE 4
#define PATIENT_ROUNDS 4

/* Rows go on to the backend after each round, so a larger table for them gains nothing. */
#define MAX_ROW_TABLE_BYTES (16u << 20)

/* Tables are sized for this many times the forecast, since overflowing costs a round. */
#define FORECAST_MARGIN 2

#define PIECE_ROWS (PS_CHUNK_PAGES * MaxHeapTuplesPerPage)

/* Failures besides a table's own. More room mends neither, but a shorter range may the first. */
#define UNUSABLE (1u << 31)
#define TABLE_LOST PG_UINT32_MAX

struct Pass {
    Pipeline *pipeline;
    Workspace *workspace;
    Forecast forecast;
    Table *table;
    bool keeps_records; /* it builds a join's table, where otherwise each round starts afresh */
    bool table_is_full;
    MemoryContext leaf_context;
    MemoryContext round_context;

    int next_leaf;
    Leaf *leaf; /* NULL between leaves */
    Sink *sink;
    Source source;
    Stream *stream;

    BlockNumber low; /* the blocks still to do */
    BlockNumber high;
    double round_blocks;
    bool from_high_end;
    bool has_failed;
    bool may_guess; /* a top-N's bound, for the next blocks */
    uint64 harvests;
};

static Pass *create_pass(Pipeline *pipeline, Workspace *workspace, Table *table)
{
    Pass *pass = palloc0(sizeof(Pass));

    pass->pipeline = pipeline;
    pass->workspace = workspace;
    pass->table = table;
    pass->leaf_context =
        AllocSetContextCreate(CurrentMemoryContext, "penstock leaf", ALLOCSET_DEFAULT_SIZES);
    pass->round_context =
        AllocSetContextCreate(CurrentMemoryContext, "penstock round", ALLOCSET_DEFAULT_SIZES);
    return pass;
}

static bool install_program(Pass *pass)
{
    MemoryContext caller = MemoryContextSwitchTo(pass->leaf_context);
    struct ps_program *program =
        pipeline_compile(pass->pipeline, pass->leaf, pass->table->number, &pass->sink);

    link_set_program(pass->workspace->link, program);
    MemoryContextSwitchTo(caller);
    return program != NULL;
}

static uint64 most_table_bytes(const Pass *pass)
{
    return pass->keeps_records || pass->pipeline->kind == PS_SINK_GROUP ? PG_INT64_MAX
                                                                        : MAX_ROW_TABLE_BYTES;
}

/* The first round is as long as the forecast lets it be, unless its rows are wanted soon. */
static void plan_first_round(Pass *pass)
{
    struct ps_table_shape layout = sink_layout(pass->sink, 0);
    const Forecast *forecast = &pass->forecast;
    /* Until a top-N has a bound, which is for one piece, it takes every row. */
    double records =
        pass->pipeline->threshold ? PIECE_ROWS : FORECAST_MARGIN * forecast->records + 1024;
    double string_bytes = records * forecast->width + 16384;
    double share = Min(1, (double)most_table_bytes(pass) /
                              (records * (double)PS_RECORD_BYTES(&layout) + string_bytes));

    if (pass->keeps_records) {
        pass->round_blocks = MAX_ROUND_BLOCKS;
        return;
    }
    if (pass->table->shape.record_capacity == 0 ||
        pass->table->shape.cell_count != layout.cell_count ||
        pass->table->shape.word_count != layout.word_count)
        table_plan(pass->table, layout, share * records, share * string_bytes);
    pass->round_blocks = pass->table->shape.record_capacity >= records
                             ? MAX_ROUND_BLOCKS
                             : pass->table->shape.record_capacity / records * pass->high;
    if (forecast->may_stop_early || pass->pipeline->threshold)
        pass->round_blocks = 0;
}

/* As in a stock hash join, the outer side is then not read at all. */
static bool needs_match_in_empty_table(const Pipeline *pipeline)
{
    ListCell *cell;

    foreach(cell, pipeline->stages) {
        const Stage *stage = lfirst(cell);
        JoinType type = stage->join->js.jointype;

        if (stage->table.records == 0 && (type == JOIN_INNER || type == JOIN_SEMI))
            return true;
    }
    return false;
}

/* A pipeline reads every partition, so it leaves to the stock plan a value that would prune some.
 */
static bool prunes_while_running(const Pipeline *pipeline)
{
    const AppendState *append = (const AppendState *)pipeline->source;

    return IsA(append, AppendState) && append->as_prune_state &&
           append->as_prune_state->do_exec_prune;
}

static bool start_leaf(Pass *pass)
{
    bool reads_nothing = needs_match_in_empty_table(pass->pipeline);

    while (pass->next_leaf < list_length(pass->pipeline->leaves) &&
           link_is_up(pass->workspace->link)) {
        MemoryContextReset(pass->leaf_context);
        pass->leaf = list_nth(pass->pipeline->leaves, pass->next_leaf++);
        pass->leaf->filter = scan_learn_constants(
            pass->leaf->scan, !reads_nothing && !prunes_while_running(pass->pipeline));
        if (!install_program(pass))
            continue;

        MemoryContext caller = MemoryContextSwitchTo(pass->leaf->scan->ss.ps.state->es_query_cxt);
        pass->leaf->leftovers = leftovers_create();
        MemoryContextSwitchTo(pass->leaf_context);
        scan_lend_source(pass->leaf->scan, &pass->source, pass->workspace->link);
        pass->stream = stream_begin(&pass->source);
        MemoryContextSwitchTo(caller);

        pass->low = 0;
        pass->high = reads_nothing ? 0 : pass->source.end_block;
        pass->may_guess = pass->pipeline->threshold && !pass->pipeline->stages &&
                          !pass->leaf->filter->device_clauses;
        plan_first_round(pass);
        return true;
    }
    pass->leaf = NULL;
    return false;
}

void pass_end(Pass *pass)
{
    if (pass->leaf)
        stream_end(pass->stream);
    pass->leaf = NULL;
}

/*
 * Whole pieces, from either end. A top-N alternates, because the best rows of a table that is in
 * the order of its key are at one of them.
 */
static void choose_range(Pass *pass, BlockNumber *first, BlockNumber *end)
{
    uint64 piece = pass->source.cache.piece_blocks;
    uint64 blocks = Max((uint64)Min(pass->round_blocks, MAX_ROUND_BLOCKS) / piece, 1) * piece;
    uint64 aligned_high = (pass->high + piece - 1) / piece * piece;

    pass->round_blocks = (double)Min(blocks, aligned_high - pass->low);
    blocks = (uint64)pass->round_blocks;
    *first = pass->from_high_end ? (BlockNumber)(aligned_high - blocks) : pass->low;
    *end = (BlockNumber)Min(*first + blocks, pass->high);
    /* The table's last piece may have too few rows to give a bound. */
    if (pass->from_high_end && pass->high != aligned_high && *first != pass->low)
        *first -= (BlockNumber)piece;
}

/* Returns the table's failures. `rejected` gets block numbers. */
static uint32 attempt(Pass *pass, BlockNumber first, BlockNumber end,
                      struct ps_table_counters *counters, List **rejected)
{
    StreamPage page;

    if (!pass->keeps_records)
        pass->table->records = pass->table->string_bytes = 0;
    if (!table_reset(pass->table))
        return TABLE_LOST;

    pg_atomic_write_u32(pass->source.next_block, first);
    pass->source.end_block = end;
    while (stream_next(pass->stream, &page)) {
        CHECK_FOR_INTERRUPTS();
        if (!page.rows)
            *rejected = lappend_oid(*rejected, page.block);
    }

    bool spoiled = stream_was_spoiled(pass->stream);
    if (!table_read_counters(pass->table, counters))
        return TABLE_LOST;
    if (!counters->failures &&
        (spoiled || counters->rows[list_length(pass->pipeline->stages)] > MAX_ROUND_ROWS))
        return UNUSABLE;
    return counters->failures;
}

/* Takes the results out of the engine. It fails as attempt() does, and then records nothing. */
static uint32 collect(Pass *pass, const struct ps_table_counters *counters, Harvest *harvest)
{
    Table *table = pass->table;
    Table filled = *table;

    filled.records = counters->records;
    filled.string_bytes = counters->string_bytes;
    *harvest = (Harvest){.sink = pass->sink, .record_bytes = PS_RECORD_BYTES(&table->shape)};
    if (!pass->keeps_records && !table_fetch(&filled, &harvest->records, &harvest->strings))
        return TABLE_LOST;
    if (!sink_is_precise(pass->sink, harvest->records, filled.records, harvest->record_bytes))
        return UNUSABLE;
    if (!table_read_leftovers(table, counters->leftovers, pass->leaf->leftovers))
        return TABLE_LOST;
    *table = filled;
    harvest->count = table->records;
    return 0;
}

static void count_rows(Pass *pass, const struct ps_table_counters *counters, uint64 tuples)
{
    Instrumentation *instrument = pass->leaf->scan->ss.ps.instrument;
    ListCell *cell;

    compat_count_tuples_returned(pass->source.heap->relation, tuples);
    pass->source.counters->of[COUNT_ROWS_REMOVED] +=
        tuples - Min(tuples, counters->rows[0] + counters->leftovers);
    if (pass->pipeline->kind == PS_SINK_GROUP)
        pass->source.counters->of[COUNT_ROWS_AGGREGATED] +=
            counters->rows[list_length(pass->pipeline->stages)];
    foreach(cell, pass->pipeline->stages)
        ((Stage *)lfirst(cell))->rows_out += counters->rows[foreach_current_index(cell) + 1];
    if (instrument) {
        InstrStartNode(instrument);
        InstrStopNode(instrument, (double)counters->rows[0]);
    }
}

/* Aims at filling half of whatever fills fastest. */
static void lengthen_rounds(Pass *pass, const struct ps_table_counters *counters, uint64 tuples)
{
    const struct ps_table_shape *shape = &pass->table->shape;
    double fill = (double)counters->leftovers / PS_MAX_LEFTOVERS;

    /* A top-N takes little at a time while its bound rules out little, and may yet improve. */
    if (pass->pipeline->threshold && counters->records > tuples / 2 &&
        pass->harvests < PATIENT_ROUNDS)
        return;
    if (!pass->keeps_records) {
        fill = Max(fill, (double)counters->records / shape->record_capacity);
        fill = Max(fill, (double)counters->string_bytes / shape->string_capacity);
    }
    pass->round_blocks *= Max(0.5 / Max(fill, 0.5 / (pass->has_failed ? 2 : ROUND_GROWTH)), 1);
}

/* Blocks and rows count once, in the attempt that succeeds. */
static void discount(Counters *counters, const Counters *before)
{
    for (int i = COUNT_BLOCKS_P2P; i <= COUNT_BLOCKS_SKIPPED; i++)
        counters->of[i] = before->of[i];
    counters->of[COUNT_TUPLES] = before->of[COUNT_TUPLES];
}

/* Returns false if the range is PostgreSQL's after all, or true to try again. */
static bool prepare_retry(Pass *pass, uint32 failures)
{
    uint32 lacking = failures & (PS_OUT_OF_RECORDS | PS_OUT_OF_STRINGS);

    if (failures == TABLE_LOST) {
        pass->table_is_full = true;
        return false;
    }
    if (lacking && table_plan_growth(pass->table, lacking, most_table_bytes(pass)))
        return true;
    if (lacking && pass->keeps_records) {
        pass->table_is_full = true;
        return false;
    }
    pass->has_failed = true;
    if (pass->round_blocks <= pass->source.cache.piece_blocks)
        return false;
    pass->round_blocks /= ROUND_SHRINKAGE;
    return true;
}

/* Fails as attempt() does, or if it finds too few records. Only a success leaves a trace. */
static uint32 take_range(Pass *pass, BlockNumber first, BlockNumber end, uint32 fewest_records,
                         Harvest *harvest)
{
    Counters before = *pass->source.counters;
    struct ps_table_counters counters;
    List *rejected = NIL;
    ListCell *cell;
    uint32 failures = attempt(pass, first, end, &counters, &rejected);

    if (!failures)
        failures = counters.records < fewest_records ? UNUSABLE : collect(pass, &counters, harvest);
    if (failures) {
        discount(pass->source.counters, &before);
        return failures;
    }
    foreach(cell, rejected)
        leftovers_add_blocks(pass->leaf->leftovers, lfirst_oid(cell), lfirst_oid(cell) + 1);

    uint64 tuples = pass->source.counters->of[COUNT_TUPLES] - before.of[COUNT_TUPLES];
    count_rows(pass, &counters, tuples);
    lengthen_rounds(pass, &counters, tuples);
    return 0;
}

/* A top-N with a good guess at its bound needs no short rounds to find one. */
static bool run_guessed_round(Pass *pass, Harvest *harvest)
{
    Threshold *threshold = pass->pipeline->threshold;
    Threshold proven = *threshold;
    BlockNumber end = (BlockNumber)Min((uint64)pass->low + MAX_ROUND_BLOCKS, pass->high);

    if (!guess_threshold(threshold, &pass->sink->operands[0], &pass->source, pass->low, end))
        return false;

    bool needs_proof = !proven.is_known || threshold->bound != proven.bound;
    bool done = install_program(pass);

    *threshold = proven;
    pass->source.mostly_skipped = true;
    done = done && !take_range(pass, pass->low, end, needs_proof ? proven.limit : 0, harvest);
    pass->source.mostly_skipped = false;
    if (done)
        pass->low = end;
    return done;
}

static bool run_round(Pass *pass, Harvest *harvest)
{
    BlockNumber first;
    BlockNumber end;
    uint32 failures;

    pass->may_guess = pass->may_guess && run_guessed_round(pass, harvest);
    if (pass->may_guess)
        return true;
    if (pass->pipeline->threshold)
        install_program(pass);
    do {
        choose_range(pass, &first, &end);
        failures = take_range(pass, first, end, 0, harvest);
    } while (failures && prepare_retry(pass, failures));

    if (pass->table_is_full) {
        first = pass->low;
        end = pass->high;
    }
    if (failures)
        leftovers_add_blocks(pass->leaf->leftovers, first, end);
    if (pass->from_high_end)
        pass->high = first;
    else
        pass->low = end;
    pass->from_high_end = pass->pipeline->threshold && !pass->from_high_end;
    return !failures;
}

bool pass_next(Pass *pass, Harvest *harvest)
{
    for (;;) {
        if (pass->leaf && pass->low >= pass->high)
            pass_end(pass);
        if (!pass->leaf && (pass->table_is_full || !start_leaf(pass)))
            return false;
        if (pass->low >= pass->high)
            continue;
        MemoryContextReset(pass->round_context);

        MemoryContext caller = MemoryContextSwitchTo(pass->round_context);
        bool done = run_round(pass, harvest);

        MemoryContextSwitchTo(caller);
        if (!done)
            continue;
        harvest->is_everything = pass->harvests++ == 0 &&
                                 list_length(pass->pipeline->leaves) == 1 &&
                                 pass->low >= pass->high && !leftovers_exist(pass->leaf->leftovers);
        return true;
    }
}

bool pass_fill_table(Pipeline *pipeline, Workspace *workspace, Table *table)
{
    Pass *pass = create_pass(pipeline, workspace, table);
    Harvest harvest;

    pass->keeps_records = true;
    while (pass_next(pass, &harvest))
        ;
    return !pass->table_is_full;
}

Pass *pass_begin(Pipeline *pipeline, Workspace *workspace, Forecast forecast)
{
    Table *table = palloc0(sizeof(Table));
    Pass *pass = create_pass(pipeline, workspace, table);

    *table = (Table){.link = workspace->link, .budget = &workspace->budget};
    pass->forecast = forecast;
    return pass;
}
