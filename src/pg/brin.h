/*
 * Skipping blocks with a table's BRIN indexes.
 *
 * It uses comparisons of a column with a constant, IN lists, NULL tests, and ANDs and ORs of them.
 * It never computes a run-time constant: a clause counts only once the scan knows the value.
 */
#ifndef PENSTOCK_PG_BRIN_H
#define PENSTOCK_PG_BRIN_H

#include "postgres.h"

#include "nodes/pathnodes.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

#include "pg/constants.h"

typedef struct BrinFilter BrinFilter;

/*
 * `clauses` are the device's, as returned by constants_extract(). Returns NULL if no index can
 * help. The filter lives in the current memory context, and keeps nothing open.
 */
BrinFilter *brin_filter_create(Relation table, Snapshot snapshot, List *clauses,
                               const Constants *constants);

/* Reads the indexes. Call it after constants_restart(), and again when constants_changed(). */
void brin_filter_restart(BrinFilter *filter);

/* False only if no row of the block that the snapshot sees can pass the clauses. */
bool brin_filter_may_match(const BrinFilter *filter, BlockNumber block);

/* The share of a table's blocks that is expected to be read, given the device's RestrictInfos. */
double brin_fraction_read(PlannerInfo *root, RelOptInfo *rel, List *restrictions);

#endif
