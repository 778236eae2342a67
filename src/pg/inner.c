/*
 * An inner side that is itself a pipeline fills its table on the device. The backend adds just the
 * rows that it leaves, or all the rows of any other plan.
 */
#include "pg/inner.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/compile.h"

/* Room that a small table gets for the sake of its buckets: most misses should find one empty. */
#define SPARE_RECORDS 200000

typedef struct CellSource {
    ExprState *state;
    enum ps_class value_class;
    int length;
    bool unpadded;
} CellSource;

static void describe_cells(const Stage *stage, CellSource *sources)
{
    ListCell *cell;

    foreach(cell, stage->inner_states) {
        int i = foreach_current_index(cell);
        ExprState *state = lfirst(cell);
        Oid type = exprType((Node *)state->expr);
        const Operand *key =
            i < list_length(stage->inner_keys) ? list_nth(stage->inner_keys, i) : NULL;

        sources[i] = (CellSource){state, key ? key->value_class : compile_column_class(type),
                                  get_typlen(type), key && key->steps[0] == PS_OP_TRIM_PADDING};
    }
}

static struct ps_cell make_cell(const CellSource *source, ExprContext *econtext, Bytes *string)
{
    struct ps_cell cell = {.is_string = source->value_class == PS_BYTES ||
                                        source->value_class == PS_NUMERIC};
    bool is_null;
    Datum datum = ExecEvalExpr(source->state, econtext, &is_null);

    if (is_null) {
        cell.state = PS_NULL;
    } else if (cell.is_string) {
        *string = value_as_bytes(datum, source->length, source->unpadded);
        cell.aux = string->length;
    } else if (source->value_class == PS_FLOAT) {
        cell.bits = DatumGetInt64(Float8GetDatum(value_as_float(datum, source->length)));
    } else {
        cell.bits = value_as_int(datum, source->length);
    }
    return cell;
}

static bool append_rows(Stage *stage)
{
    ExprContext *econtext = innerPlanState(stage->join)->ps_ExprContext;
    CellSource sources[PS_REGISTERS];
    bool fits = true;

    describe_cells(stage, sources);
    while (fits) {
        struct ps_cell cells[PS_REGISTERS];
        Bytes strings[PS_REGISTERS];

        econtext->ecxt_outertuple = ExecProcNode(stage->inner);
        if (TupIsNull(econtext->ecxt_outertuple))
            break;

        MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
        for (int i = 0; i < stage->table.shape.cell_count; i++)
            cells[i] = make_cell(&sources[i], econtext, &strings[i]);
        fits = table_append(&stage->table, cells, strings);
        MemoryContextSwitchTo(caller);
        ResetExprContext(econtext);
    }
    return fits;
}

static bool has_long_values(const Stage *stage)
{
    ListCell *cell;

    foreach(cell, stage->inner_states)
        if (!get_typbyval(exprType((Node *)((ExprState *)lfirst(cell))->expr)))
            return true;
    return false;
}

static bool build_table(Stage *stage, Workspace *workspace)
{
    const Plan *plan = stage->inner->plan;
    Pipeline *pipeline = stage->inner_pipeline;
    Table *table = &stage->table;
    double records = 1.5 * plan->plan_rows + 1024 + Min(2.5 * plan->plan_rows, SPARE_RECORDS);

    if (workspace->join_tables + 1 == PS_MAX_TABLES ||
        (pipeline && !inner_build_tables(pipeline, workspace)))
        return false;

    *table = (Table){
        .link = workspace->link, .budget = &workspace->budget, .number = ++workspace->join_tables};
    table_plan(table,
               (struct ps_table_shape){.cell_count = (uint16)list_length(stage->inner_states),
                                       .key_count = (uint16)list_length(stage->inner_keys)},
               records, has_long_values(stage) ? records * plan->plan_width : 0);
    if ((pipeline && !pass_fill_table(pipeline, workspace, table)) ||
        (!table->exists && !table_reset(table)))
        return false;

    if (!pipeline || pipeline_start_leftovers(pipeline)) {
        if (pipeline)
            ExecReScan(stage->inner);
        if (!append_rows(stage))
            return false;
    }
    stage->inner_rows += table->records;
    return table_index(table);
}

bool inner_build_tables(Pipeline *pipeline, Workspace *workspace)
{
    ListCell *cell;

    foreach(cell, pipeline->stages)
        if (!build_table(lfirst(cell), workspace))
            return false;
    return true;
}
