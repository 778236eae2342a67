/*
 * Comparisons of a column with a constant, as ranges. One instruction tests both ends, and the
 * cache can tell from a piece's minimum and maximum that it has no match.
 */
#ifndef PENSTOCK_PG_RANGES_H
#define PENSTOCK_PG_RANGES_H

#include "pg/builder.h"
#include "pg/constants.h"

/* Appends a stage for each clause, or each run of such comparisons. False if one is refused. */
bool ranges_compile_clauses(Builder *builder, List *clauses, const Constants *constants);

/* For a comparison of a column with a Const: the integers, or mantissas, that satisfy it. */
bool ranges_of_comparison(const OpExpr *clause, int128 *low, int128 *high);

/* Appends a stage that keeps the rows whose register 0 is in a range. `scale` is -1 for integers.
 */
void ranges_emit(Builder *builder, int64 low, int64 high, int scale, bool keep_nulls);

#endif
