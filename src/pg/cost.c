/*
 * Pages are charged exactly as for a sequential scan, although the engine reads them faster.
 * PostgreSQL's index costs assume a cold cache, and a page cost true to the clock would displace
 * index scans that are really quicker. What an offloaded scan saves is the CPU cost.
 */
#include "pg/cost.h"

#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/spccache.h"

/* Below this, starting the engine takes as long as the scan. */
#define MIN_PAGES 128

/* Handing a scan to the engine, in tuples that PostgreSQL could have scanned meanwhile. */
#define STARTUP_TUPLES 2000

/* The engine's time for a tuple and its clauses, as a share of PostgreSQL's. */
#define ENGINE_SHARE 0.02

/* The backend's time to check and copy a tuple that is not all-visible, likewise. */
#define COPY_SHARE 0.7

Cost cost_of_reading(const RelOptInfo *rel)
{
    double page_cost;

    get_tablespace_page_costs(rel->reltablespace, NULL, &page_cost);
    return page_cost * rel->pages;
}

bool cost_could_win(const RelOptInfo *rel)
{
    const Path *cheapest = rel->pathlist ? linitial(rel->pathlist) : NULL;

    return rel->pages >= MIN_PAGES &&
           (!cheapest || cheapest->param_info || cheapest->total_cost > cost_of_reading(rel));
}

void cost_estimate(ScanEstimate *estimate, PlannerInfo *root, RelOptInfo *rel, List *on_device,
                   bool permanent)
{
    double from_files = permanent && !IsolationIsSerializable() ? rel->allvisfrac : 0;
    double returned = rel->tuples * clauselist_selectivity(root, on_device, 0, JOIN_INNER, NULL);
    QualCost device;

    cost_qual_eval(&device, on_device, root);

    Cost local_per_tuple = rel->baserestrictcost.per_tuple - device.per_tuple;

    estimate->startup = rel->baserestrictcost.startup + rel->reltarget->cost.startup +
                        STARTUP_TUPLES * cpu_tuple_cost;
    estimate->engine =
        cost_of_reading(rel) + ENGINE_SHARE * rel->tuples * (cpu_tuple_cost + device.per_tuple);
    estimate->backend = COPY_SHARE * (1 - from_files) * rel->tuples * cpu_tuple_cost +
                        returned * (cpu_tuple_cost + local_per_tuple) +
                        rel->rows * rel->reltarget->cost.per_tuple;
}

/* As for PostgreSQL's own scans, the leader does less the more workers it has to serve. */
static double parallel_divisor(int workers)
{
    double leader = parallel_leader_participation || workers == 0 ? 1 - 0.3 * workers : 0;

    return workers + Max(leader, 0);
}

void cost_scan(Path *path, const ScanEstimate *estimate)
{
    double divisor = parallel_divisor(path->parallel_workers);

    path->rows = clamp_row_est(path->parent->rows / divisor);
    path->startup_cost = estimate->startup;
    path->total_cost = estimate->startup + estimate->engine + estimate->backend / divisor;
}
