/*
 * Offers PenstockScan paths, and makes their plans.
 *
 * In a plan, `custom_exprs` holds the device's clauses and `qual` PostgreSQL's. `custom_private`
 * has an integer for each clause of either kind, in the order that a stock scan would evaluate
 * them, which is non-zero for the device's.
 */
#ifndef PENSTOCK_PG_PLANNER_H
#define PENSTOCK_PG_PLANNER_H

void planner_install_hooks(void);

#endif
