/* The end of a pipeline: what goes into its records, and how they become tuples again. */
#ifndef PENSTOCK_PG_SINK_H
#define PENSTOCK_PG_SINK_H

#include "postgres.h"

#include "executor/tuptable.h"

#include "pg/builder.h"
#include "pg/constants.h"
#include "pg/functions.h"

/* An expression, and operators that are then applied to it. A binary one gets it twice. */
typedef struct Operand {
    Expr *expression;
    enum ps_class value_class; /* PS_NONE: one from which its Datum can be rebuilt */
    uint8 steps[2];
    int32 imm;
    bool is_stored; /* with PS_NONE: it must be the class in which a column of its type loads */
} Operand;

typedef struct Sink {
    struct ps_sink format;
    Operand operands[PS_REGISTERS];
    List *columns; /* of the tuples */
    bool is_impossible;
} Sink;

/* A column for each expression, which may be an Aggref. `keys` are Operands that come first. */
Sink *sink_create(enum ps_sink_kind kind, List *keys, List *expressions);

/* Returns the first of the accumulator's words. */
int sink_add_accumulator(Sink *sink, enum ps_accumulator_kind kind, Operand operand);

/* Appends the last stage. False if a device cannot compute it. */
bool sink_compile(Sink *sink, Builder *builder, const Constants *constants);

/* Whether it could, for expressions as the planner has them. */
bool sink_is_possible(enum ps_sink_kind kind, List *expressions);

/* After sink_compile(), with no capacity yet. */
struct ps_table_shape sink_layout(const Sink *sink, int key_count);

/* Whether aggregate_is_precise() holds throughout some records. */
bool sink_is_precise(const Sink *sink, const uint8 *records, uint32 count, Size record_bytes);

/* Allocates in the current memory context. */
void sink_store_record(const Sink *sink, const uint8 *record, const char *strings,
                       TupleTableSlot *slot);

/* A row's first cell, or the aggregate_rank() of a group's `column`. False if that is NULL. */
bool sink_rank_record(const Sink *sink, const uint8 *record, int column, int64 *rank);

/* The aggregate_rank_scale() of a group's `column`. */
int sink_rank_scale(const Sink *sink, int column);

/* Leaves an operand in a register, and returns its class there, or PS_NONE if it is refused. */
enum ps_class operand_compile(const Operand *operand, Builder *builder, const Constants *constants,
                              int dst);

/*
 * An integer that orders as an expression does under a sort operator. It may be equal for unequal
 * strings, and less than PS_KEY_SCALES apart for equal numerics. False if there is none.
 */
bool operand_for_order(Operand *operand, Expr *expression, Oid sort_operator, bool *descending);

/* The scale that all finite values of a numeric expression have, or -1. */
int operand_fixed_scale(const Expr *expression);

#endif
