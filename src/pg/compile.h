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

/* The same answer for a clause as the planner has it. */
const char *compile_refusal(Expr *clause);

#endif
