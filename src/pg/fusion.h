/*
 * Planning pipelines. Beside its paths, a relation may have a fusion: the cheapest way found to
 * compute it without its rows leaving the engine, as a stock path of hash joins over PenstockScans.
 */
#ifndef PENSTOCK_PG_FUSION_H
#define PENSTOCK_PG_FUSION_H

#include "pg/fused.h"

#include "nodes/pathnodes.h"

typedef struct Fusion {
    RelOptInfo *rel;
    Path *path;
    Cost cost;   /* in the engine; the path has its cost in PostgreSQL */
    double rows; /* no fewer than the planner's estimate: see likely_rows() */
    int joins;   /* of the outermost scan */
    int tables;

    /* Of a join. */
    bool yields_rows; /* a device can return its output */
    Cost stock_cost;  /* of the cheapest stock path seen, which ours may since have displaced */
} Fusion;

void fusion_install_hooks(void);

void fusion_offer_scan(PlannerInfo *root, RelOptInfo *rel, Path *path, Cost cost);

/* Makes one for a partitioned or inherited table, if all its children have one. */
void fusion_offer_append(PlannerInfo *root, RelOptInfo *rel);

const Fusion *fusion_of(const PlannerInfo *root, const RelOptInfo *rel);

/* A path for the node that runs `stock` as a pipeline. `fields` are from FUSED_LIMIT on, or NIL. */
Path *fusion_make_path(PlannerInfo *root, const Fusion *fusion, FusedKind kind, Path *stock,
                       double rows, List *fields);

/* Gives a FUSED_AGGREGATE path its having_comparisons(). */
void fusion_add_having(Path *path, List *comparisons);

#endif
