/*
 * Pages are charged exactly as for a sequential scan, although the engine reads them faster.
 * PostgreSQL's index costs assume a cold cache, and a page cost true to the clock would displace
 * index scans that are really quicker. What an offloaded scan saves is the CPU cost, and the
 * pages that the cache or a BRIN index spares it.
 */
#include "pg/cost.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"

#include "pg/brin.h"
#include "pg/recheck.h"
#include "pg/residency.h"
#include "pg/settings.h"

/* Below this, starting the engine takes as long as the scan. */
#define MIN_PAGES 128

#define FEW_RELATIONS 64
#define FIRST_CHUNKS 2

/* Handing a scan to the engine, in tuples that PostgreSQL could have scanned meanwhile. */
#define STARTUP_TUPLES 2000

/* The engine's time for a tuple and its clauses, as a share of PostgreSQL's. */
#define ENGINE_SHARE 0.02

/* For a page that is not all-visible: checking a tuple, likewise, and copying it all, in tuples. */
#define CHECK_SHARE 0.7
#define COPY_TUPLES 15

/* A row that comes back undecided costs this many times what it would in a stock scan. */
#define RECHECK_FACTOR 1.5

/* Bringing a page into shared buffers for an index lookup, in tuples. */
#define REREAD_TUPLES 60

/* A cached page's cost, as a share of reading it. */
#define CACHED_SHARE 0.02

/* The work that a row may cause in the rest of a plan, in tuples: about an index lookup's. */
#define ONWARD_TUPLES 100

/* The share of a saving that is set against that work, which is often far above its estimate. */
#define CAUTION 0.5

/* add_path() takes costs within 1% of each other to be equal. */
#define CLEARLY_LESS 0.98

Cost cost_of_reading(const RelOptInfo *rel)
{
    double page_cost;

    get_tablespace_page_costs(rel->reltablespace, NULL, &page_cost);
    return page_cost * rel->pages;
}

/* What the engine reads of a table before the first row, however few are wanted. */
static double first_share(const RelOptInfo *rel)
{
    return Min(FIRST_CHUNKS * penstock_settings.chunk_blocks / Max((double)rel->pages, 1), 1);
}

/* A LIMIT or EXISTS that a stock scan is expected to satisfy before the engine's first row. */
static bool ends_soon(const PlannerInfo *root, const RelOptInfo *rel, const Path *cheapest)
{
    const Query *query = root->parse;

    return root->tuple_fraction >= 1 && root->simple_rel_array_size == 2 && !root->query_pathkeys &&
           !query->hasAggs && !query->groupClause && !query->distinctClause &&
           !query->hasWindowFuncs &&
           cheapest->total_cost * root->tuple_fraction / rel->rows <
               cost_of_table() + first_share(rel) * cost_of_reading(rel);
}

bool cost_could_win(const PlannerInfo *root, const RelOptInfo *rel)
{
    const Path *cheapest = rel->pathlist ? linitial(rel->pathlist) : NULL;

    /*
     * A small partition must not keep the rest of its table from being a pipeline. But where there
     * are many and they are all small, even planning them would cost more than it could save.
     */
    if (rel->pages < MIN_PAGES)
        return IS_OTHER_REL(rel) &&
               (root->simple_rel_array_size <= FEW_RELATIONS ||
                root->total_table_pages >= (double)MIN_PAGES * root->simple_rel_array_size);
    return !cheapest || cheapest->param_info ||
           (cheapest->total_cost > CACHED_SHARE * cost_of_reading(rel) + cost_of_table() &&
            !ends_soon(root, rel, cheapest));
}

Cost cost_of_table(void)
{
    return STARTUP_TUPLES * cpu_tuple_cost;
}

Cost cost_in_engine(PlannerInfo *root, double rows, List *expressions)
{
    QualCost cost;

    cost_qual_eval(&cost, expressions, root);
    return ENGINE_SHARE * rows * (cpu_tuple_cost + cost.per_tuple);
}

Cost cost_of_transfer(double rows, int columns)
{
    return rows * (cpu_tuple_cost + columns * cpu_operator_cost / 2);
}

/* The share of a table for which the cache holds every column of some expressions. */
static double cached_share(RelOptInfo *rel, const RangeTblEntry *entry, List *expressions)
{
    Bitmapset *columns = NULL;

    if (!penstock_settings.cache || rel->pages < MIN_PAGES)
        return 0;
    pull_varattnos((Node *)expressions, rel->relid, &columns);
    return fmin((double)residency_of_columns(entry->relid, columns) / rel->pages, 1);
}

/* The table that an expression is a column of, if that column leads one of its indexes. */
static Oid indexed_table(const PlannerInfo *root, const Var *column)
{
    const RelOptInfo *rel = IsA(column, Var) ? root->simple_rel_array[column->varno] : NULL;
    ListCell *cell;

    foreach(cell, rel ? rel->indexlist : NIL)
        if (lfirst_node(IndexOptInfo, cell)->indexkeys[0] == column->varattno)
            return root->simple_rte_array[column->varno]->relid;
    return InvalidOid;
}

static bool equates_with_itself(const PlannerInfo *root, const RelOptInfo *rel, List *equal)
{
    Bitmapset *own = NULL, *others = NULL;
    ListCell *cell;

    foreach(cell, equal) {
        const Var *column = (Var *)strip_implicit_coercions(lfirst(cell));

        if (indexed_table(root, column) == root->simple_rte_array[rel->relid]->relid) {
            Bitmapset **side = (Index)column->varno == rel->relid ? &own : &others;

            *side = bms_add_member(*side, column->varattno - FirstLowInvalidHeapAttributeNumber);
        }
    }
    return bms_overlap(own, others);
}

/* Whether a table is joined to itself, on the same indexed column on both sides. */
static bool is_looked_up_again(const PlannerInfo *root, const RelOptInfo *rel)
{
    ListCell *cell;

    foreach(cell, rel->joininfo) {
        const RestrictInfo *join = lfirst(cell);

        if (join->mergeopfamilies &&
            equates_with_itself(root, rel, castNode(OpExpr, join->clause)->args))
            return true;
    }
    for (int i = -1; (i = bms_next_member(rel->eclass_indexes, i)) >= 0;) {
        List *equal = NIL;

        foreach(cell, list_nth_node(EquivalenceClass, root->eq_classes, i)->ec_members)
            equal = lappend(equal, lfirst_node(EquivalenceMember, cell)->em_expr);
        if (equates_with_itself(root, rel, equal))
            return true;
    }
    return false;
}

void cost_estimate(ScanEstimate *estimate, PlannerInfo *root, RelOptInfo *rel, List *on_device,
                   const RangeTblEntry *entry)
{
    bool from_files =
        get_rel_persistence(entry->relid) == RELPERSISTENCE_PERMANENT && !IsolationIsSerializable();
    double returned = rel->tuples * clauselist_selectivity(root, on_device, 0, JOIN_INNER, NULL);
    double read = brin_fraction_read(root, rel, on_device);
    List *clauses = extract_actual_clauses(on_device, false);
    double cached =
        from_files ? cached_share(rel, entry, clauses ? clauses : rel->reltarget->exprs) : 0;
    double matching = Min(returned / Max(rel->pages, 1), 1);
    Cost reading = read * cost_of_reading(rel);
    Cost helping = read * (from_files ? 1 - rel->allvisfrac : 1) * cpu_tuple_cost *
                   (CHECK_SHARE * rel->tuples + COPY_TUPLES * (double)rel->pages);
    Cost filtering = cost_in_engine(root, read * rel->tuples, on_device);
    QualCost device;

    cost_qual_eval(&device, on_device, root);
    helping += RECHECK_FACTOR * recheck_share(rel, entry, clauses) * read * rel->tuples *
               (cpu_tuple_cost + device.per_tuple);
    estimate->startup =
        rel->baserestrictcost.startup + rel->reltarget->cost.startup + cost_of_table();
    estimate->engine = filtering + reading * (1 - cached * Max(1 - CACHED_SHARE - matching, 0));
    estimate->backend =
        helping + rel->rows * rel->reltarget->cost.per_tuple +
        returned * (cpu_tuple_cost + rel->baserestrictcost.per_tuple - device.per_tuple);
    estimate->rereading = rel->pages > (BlockNumber)NBuffers && is_looked_up_again(root, rel)
                              ? matching * rel->pages * REREAD_TUPLES * cpu_tuple_cost
                              : 0;
    estimate->staying =
        estimate->startup + filtering + helping + reading * (1 - cached * (1 - CACHED_SHARE));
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
    path->startup_cost = estimate->startup + first_share(path->parent) * estimate->engine;
    path->total_cost = estimate->startup + estimate->engine + estimate->backend / divisor;
}

Cost cost_of_stock_path(const RelOptInfo *rel)
{
    ListCell *cell;

    foreach(cell, rel->pathlist)
        if (!((Path *)lfirst(cell))->param_info && !IsA(lfirst(cell), CustomPath))
            return ((Path *)lfirst(cell))->total_cost;
    return INFINITY;
}

void cost_staying_serial(const PlannerInfo *root, Path *path, Cost stock)
{
    const RelOptInfo *rel = path->parent;

    if (isinf(stock) || !rel->partial_pathlist || penstock_settings.mode == MODE_FORCE ||
        bms_is_subset(root->all_baserels, IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids))
        return;

    const Path *parallel = linitial(rel->partial_pathlist);
    Cost saving =
        (parallel->total_cost - path->total_cost) / parallel_divisor(parallel->parallel_workers);
    /* A stock join may be over a path of ours, which has had its credit already. */
    Cost fair = Min(Max(stock, parallel->total_cost) - CAUTION * saving, CLEARLY_LESS * stock);

    path->total_cost +=
        Max(Min(fair - path->total_cost, path->rows * ONWARD_TUPLES * cpu_tuple_cost), 0);
}
