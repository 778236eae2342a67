/* For the cost model: how many rows a device is likely to leave undecided. */
#ifndef PENSTOCK_PG_RECHECK_H
#define PENSTOCK_PG_RECHECK_H

#include "postgres.h"

#include "nodes/pathnodes.h"

/* From 0 to 1, for a table's offloaded clauses. */
double recheck_share(const RelOptInfo *rel, const RangeTblEntry *entry, List *clauses);

#endif
