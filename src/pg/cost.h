/* The cost model. */
#ifndef PENSTOCK_PG_COST_H
#define PENSTOCK_PG_COST_H

#include "postgres.h"

#include "nodes/pathnodes.h"

typedef struct ScanEstimate {
    Cost startup;
    Cost engine;  /* the same however many processes feed it */
    Cost backend; /* shared among parallel processes */
    Cost staying; /* the total if the rows stay in the engine */
} ScanEstimate;

/* False where a path that is already known, or a table's size, rules an offloaded scan out. */
bool cost_could_win(const PlannerInfo *root, const RelOptInfo *rel);

/* `on_device` is the part of the relation's restrictions that would be offloaded. */
void cost_estimate(ScanEstimate *estimate, PlannerInfo *root, RelOptInfo *rel, List *on_device,
                   const RangeTblEntry *entry);
void cost_scan(Path *path, const ScanEstimate *estimate);

/*
 * Whether a relation that could be computed in parallel is a small part of its query. The engine's
 * threads gain more for a serial plan than for a parallel one. Such a relation must not tip that
 * choice, or the rest of the query, whose cost is often far above its estimate, loses its workers.
 */
bool cost_is_minor(const PlannerInfo *root, const RelOptInfo *rel);

/* Leaves a serial scan only the saving that a parallel one has. Stock's paths must still be there.
 */
void cost_forgo_serial_gain(Path *path);

/* The part of that cost which is for reading pages. */
Cost cost_of_reading(const RelOptInfo *rel);

/* The engine's cost of evaluating expressions, and then of hashing or storing, for so many rows. */
Cost cost_in_engine(PlannerInfo *root, double rows, List *expressions);

/* The backend's cost of taking rows or groups from the engine, or of giving it inner rows. */
Cost cost_of_transfer(double rows, int columns);

/* Of setting up one table in the engine. */
Cost cost_of_table(void);

#endif
