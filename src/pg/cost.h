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

    /* What lookups into the same table pay for pages that a stock scan would have left them. */
    Cost rereading;
} ScanEstimate;

/* False where a path that is already known, or a table's size, rules an offloaded scan out. */
bool cost_could_win(const PlannerInfo *root, const RelOptInfo *rel);

/* `on_device` is the part of the relation's restrictions that would be offloaded. */
void cost_estimate(ScanEstimate *estimate, PlannerInfo *root, RelOptInfo *rel, List *on_device,
                   const RangeTblEntry *entry);
void cost_scan(Path *path, const ScanEstimate *estimate);

/* Of the cheapest serial one that needs no parameter, or infinite if the list has none. */
Cost cost_of_stock_path(const RelOptInfo *rel);

/*
 * Raises the cost of a serial path whose rows PostgreSQL goes on to join. To choose it may cost the
 * rest of the query its workers, so it is credited only with part of the time that it would save a
 * parallel plan. That is less than the difference in cost, since PostgreSQL's workers share the
 * reading of pages although its estimates do not.
 */
void cost_staying_serial(const PlannerInfo *root, Path *path, Cost stock);

/* The part of that cost which is for reading pages. */
Cost cost_of_reading(const RelOptInfo *rel);

/* The engine's cost of evaluating expressions, and then of hashing or storing, for so many rows. */
Cost cost_in_engine(PlannerInfo *root, double rows, List *expressions);

/* The backend's cost of taking rows or groups from the engine, or of giving it inner rows. */
Cost cost_of_transfer(double rows, int columns);

/* Of setting up one table in the engine. */
Cost cost_of_table(void);

#endif
