/*
 * HAVING's comparisons of a count or an exact sum with a constant or a parameter. They drop whole
 * groups as these leave the engine; PostgreSQL still applies all of HAVING to the rest.
 */
#ifndef PENSTOCK_PG_HAVING_H
#define PENSTOCK_PG_HAVING_H

#include "pg/pass.h"

#include "nodes/pathnodes.h"

/* For the plan: those comparisons, each with a Var for its column of the partial target. */
List *having_comparisons(const PlannerInfo *root, List *having, const PathTarget *target);

/* Each record must be a whole group. */
void having_thin_out(List *comparisons, Harvest *harvest, ExprContext *econtext);

#endif
