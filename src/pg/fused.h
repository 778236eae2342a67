/*
 * The executor node that runs a pipeline: PenstockAgg if it groups, and otherwise a PenstockScan
 * with joins or a top-N. Its one child is the pipeline's stock plan, with a partial Aggregate on
 * top if there are aggregates. `custom_private` holds a list of the integers of FusedField, and
 * then any having_comparisons().
 */
#ifndef PENSTOCK_PG_FUSED_H
#define PENSTOCK_PG_FUSED_H

#include "postgres.h"

#include "nodes/extensible.h"

typedef enum FusedKind {
    FUSED_ROWS,
    FUSED_TOP_N,    /* at least the best rows by the child's last column */
    FUSED_DISTINCT, /* at least one of each row */
    FUSED_AGGREGATE,
} FusedKind;

typedef enum FusedField {
    FUSED_KIND,
    FUSED_MAY_STOP_EARLY,
    FUSED_LIMIT,
    FUSED_SORT_OPERATOR,
    FUSED_NULLS_FIRST,
    FUSED_SORT_COLUMN, /* for a limit on aggregates: the one that they are sorted by, from 0 */
} FusedField;

extern const CustomScanMethods penstock_agg_methods;

/* Also for a PenstockScan that has no table of its own. */
Node *fused_create_state(CustomScan *plan);

#endif
