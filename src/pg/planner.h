/*
 * Offers PenstockScan paths, and makes their plans.
 *
 * In a plan, `custom_exprs` holds the device's clauses and `qual` PostgreSQL's. `custom_private`
 * has an integer for each clause of either kind, in the order that a stock scan would evaluate
 * them, which is non-zero for the device's.
 */
#ifndef PENSTOCK_PG_PLANNER_H
#define PENSTOCK_PG_PLANNER_H

#include "postgres.h"

#include "nodes/pathnodes.h"

void planner_install_hooks(void);

/*
 * Whether another extension has a path for the relation. Its rows may then be elsewhere than in the
 * heap, compressed for example, so only that extension can produce them.
 */
bool planner_is_claimed(const RelOptInfo *rel);

/* If not, no parameter changes while the query runs, so no node need ever start afresh. */
bool planner_may_be_correlated(const PlannerInfo *root);

/* Why a table that has storage cannot be offloaded at any cost, or NULL. */
const char *planner_table_refusal(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry);

/* Those of a table's RestrictInfos, given in order of evaluation, that the device takes. */
List *planner_device_clauses(List *restrictions);

#endif
