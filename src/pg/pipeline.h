/*
 * A pipeline: a stock plan of hash joins over PenstockScans, read as stages for the engine.
 *
 * The plan itself stays able to run. It is how PostgreSQL handles the rows that a device leaves
 * undecided, and all of them if the engine cannot be used.
 */
#ifndef PENSTOCK_PG_PIPELINE_H
#define PENSTOCK_PG_PIPELINE_H

#include "pg/filter.h"
#include "pg/leftovers.h"
#include "pg/sink.h"
#include "pg/table.h"

typedef struct Pipeline Pipeline;

typedef struct Stage {
    HashJoinState *join;
    PlanState *inner;
    Pipeline *inner_pipeline; /* NULL if PostgreSQL runs the inner side */

    /* The inner table's cells: Operands over `inner`'s output, then some of its columns. */
    List *inner_keys;
    List *inner_columns; /* Vars */
    List *inner_states;  /* ExprStates of both */
    Table table;

    uint64 inner_rows;
    uint64 rows_out;
} Stage;

typedef struct Leaf {
    CustomScanState *scan;
    Leftovers *leftovers; /* NULL until the engine has done some of its rows: all are left */
    const Filter *filter; /* the scan's, if its constants are known */
} Leaf;

/* Keeps only the rows whose first sort key is at least as good as a bound. */
typedef struct Threshold {
    Oid sort_operator;
    bool nulls_first;
    int limit; /* the rows that are wanted */
    bool is_known;
    int64 bound;
} Threshold;

struct Pipeline {
    PlanState *top;
    PlanState *source; /* the scan, or the Append of partitions, beneath the joins */
    List *leaves;
    List *stages;

    /* What it yields, in terms of `top`'s output. For a top-N the sort key is the last column. */
    enum ps_sink_kind kind;
    List *keys;
    List *columns;
    Threshold *threshold;
};

/* NULL if the plan does not have that form, or a device cannot compute it. */
Pipeline *pipeline_create(PlanState *top, enum ps_sink_kind kind, List *keys, List *columns,
                          Threshold *threshold);

/* For one leaf, with this execution's constants and the stages' tables. NULL if it cannot be run.
 */
struct ps_program *pipeline_compile(Pipeline *pipeline, const Leaf *leaf, uint8 sink_table,
                                    Sink **sink);

/* Whether a hash clause can be a key on a device, and as which Operands. */
bool pipeline_join_key(const OpExpr *clause, Operand *outer, Operand *inner);

/* Of its inner sides too. The leaves then read all their rows again. */
void pipeline_drop_leftovers(Pipeline *pipeline);
void pipeline_rescan_inner_sides(Pipeline *pipeline, Bitmapset *changed_params);

/* Readies `top` to yield what the engine has left. False if it has left nothing. */
bool pipeline_start_leftovers(Pipeline *pipeline);

/* A Var for a column of a plan's output. */
Var *pipeline_output_column(const Plan *plan, int number);

#endif
