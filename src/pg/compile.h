/*
 * The expression compiler. The planner runs it to learn whether a clause can be offloaded, and the
 * executor again once it knows the run-time constants.
 */
#ifndef PENSTOCK_PG_COMPILE_H
#define PENSTOCK_PG_COMPILE_H

#include "pg/builder.h"
#include "pg/constants.h"

/*
 * Appends a stage that keeps the rows for which a clause, as returned by constants_extract(), is
 * true. Returns NULL, or why a device cannot decide it, in which case the builder is spoiled.
 */
const char *compile_filter(Builder *builder, Expr *clause, const Constants *constants);

/*
 * A Var with such a varno is cell `varattno` - 1 of the record that a join has matched. The join
 * must be in a field that equal() compares. PostgreSQL's own special varnos are above these.
 */
#define JOINED_VARNO(join) (-100 - (join))
#define JOIN_OF(column) (JOINED_VARNO(0) - (column)->varno)
#define IS_JOINED(column) (JOIN_OF(column) >= 0)

/*
 * Appends code that leaves such an expression in register `dst`, as `*value_class`. If that is
 * PS_NONE, it is set to a class from which the value's Datum can be rebuilt: the Datum's word for
 * PS_INT, and for PS_BYTES all its bytes after any varlena header.
 */
const char *compile_value(Builder *builder, Expr *expression, const Constants *constants, int dst,
                          enum ps_class *value_class);

/* That class, for a column. */
enum ps_class compile_column_class(Oid type);

/* The scale of a numeric column whose every finite value fits a decimal, or -1. */
int compile_fixed_scale(const Var *column);

/* compile_filter()'s answer for a clause as the planner has it. */
const char *compile_refusal(Expr *clause);

#endif
