#include "postgres.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "jit/jit.h"
#include "nodes/extensible.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "utils/rel.h"

#include "pg/compile.h"
#include "pg/cost.h"
#include "pg/fusion.h"
#include "pg/planner.h"
#include "pg/scan.h"
#include "pg/settings.h"
#include "pg/shared.h"

static set_rel_pathlist_hook_type next_pathlist_hook;
static planner_hook_type next_planner_hook;

/* Of the plan being made, the cost of work that the backend does not do. */
static Cost offloaded_cost;

/* xmin, cmin, xmax and cmax, which the engine does not return. */
static bool uses_transaction_columns(Node *node, Index relid)
{
    Bitmapset *columns = NULL;

    pull_varattnos(node, relid, &columns);
    for (int column = MaxCommandIdAttributeNumber; column <= MinTransactionIdAttributeNumber;
         column++)
        if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns))
            return true;
    return false;
}

static const char *storage_refusal(Oid relation_oid)
{
    Relation relation = table_open(relation_oid, NoLock);
    const char *refusal = NULL;

    if (relation->rd_tableam != GetHeapamTableAmRoutine())
        refusal = "it is not a heap table";
    else if (IsSystemRelation(relation))
        refusal = "it is a system catalog";
    table_close(relation, NoLock);
    return refusal;
}

static bool is_another_extensions(const Path *path)
{
    if (IsA(path, ProjectionPath))
        return is_another_extensions(((const ProjectionPath *)path)->subpath);
    if (IsA(path, GatherPath))
        return is_another_extensions(((const GatherPath *)path)->subpath);
    return IsA(path, CustomPath) &&
           strncmp(((const CustomPath *)path)->methods->CustomName, "Penstock", 8) != 0;
}

bool planner_is_claimed(const RelOptInfo *rel)
{
    ListCell *cell;

    foreach(cell, rel->pathlist)
        if (is_another_extensions(lfirst(cell)))
            return true;
    return false;
}

bool planner_may_be_correlated(const PlannerInfo *root)
{
    for (const PlannerInfo *outer = root->parent_root; outer; outer = outer->parent_root)
        if (outer->plan_params || outer->hasRecursion)
            return true;
    return root->hasRecursion;
}

const char *planner_table_refusal(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
    const char *header_columns = "the query uses its xmin, xmax, cmin or cmax";
    ListCell *cell;

    if (planner_is_claimed(rel))
        return "another extension scans it";
    if (entry->tablesample)
        return "it is sampled";
    /* Such rows need their buffer, and rechecks under EvalPlanQual. */
    if (bms_is_member((int)rel->relid, root->all_result_relids) ||
        get_plan_rowmark(root->rowMarks, rel->relid))
        return "the statement locks or changes rows that it reads from it";
    if (!bms_is_empty(rel->lateral_relids))
        return "its output refers to another table laterally";
    if (uses_transaction_columns((Node *)rel->reltarget->exprs, rel->relid))
        return header_columns;
    foreach(cell, rel->baserestrictinfo)
        if (uses_transaction_columns((Node *)lfirst_node(RestrictInfo, cell)->clause, rel->relid))
            return header_columns;
    return storage_refusal(entry->relid);
}

/*
 * The device's clauses run before all of PostgreSQL's. So one may not overtake a volatile clause,
 * nor, unless it is leakproof, one of a lower security level: EXPLAIN's counts would leak.
 */
List *planner_device_clauses(List *restrictions)
{
    List *compilable = NIL;
    List *chosen = NIL;
    Index lowest_local_level = UINT_MAX;
    bool after_volatile = false;
    ListCell *cell;

    foreach(cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);

        if (restriction->pseudoconstant)
            continue;
        if (!after_volatile && !compile_refusal(restriction->clause))
            compilable = lappend(compilable, restriction);
        else
            lowest_local_level = Min(lowest_local_level, restriction->security_level);
        after_volatile |= contain_volatile_functions((Node *)restriction);
    }
    foreach(cell, compilable) {
        RestrictInfo *restriction = lfirst(cell);

        if (restriction->leakproof || restriction->security_level <= lowest_local_level)
            chosen = lappend(chosen, restriction);
    }
    return chosen;
}

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *target_list,
                       List *restrictions, List *children)
{
    CustomScan *scan = makeNode(CustomScan);
    List *on_device = planner_device_clauses(restrictions);
    ListCell *cell;

    scan->scan.plan.targetlist = target_list;
    scan->scan.scanrelid = rel->relid;
    scan->flags = path->flags;
    scan->methods = &penstock_scan_methods;
    foreach(cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);
        bool offloaded = list_member_ptr(on_device, restriction);
        List **clauses = offloaded ? &scan->custom_exprs : &scan->scan.plan.qual;

        if (restriction->pseudoconstant)
            continue;
        *clauses = lappend(*clauses, restriction->clause);
        scan->custom_private = lappend_int(scan->custom_private, offloaded);
    }
    offloaded_cost += cost_of_reading(rel);
    return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
    .CustomName = PENSTOCK_SCAN_NAME,
    .PlanCustomPath = make_plan,
};

static Path *make_path(PlannerInfo *root, RelOptInfo *rel, const ScanEstimate *estimate,
                       int workers)
{
    CustomPath *path = makeNode(CustomPath);

    path->path.pathtype = T_CustomScan;
    path->path.parent = rel;
    path->path.pathtarget = rel->reltarget;
    path->path.parallel_aware = workers > 0;
    path->path.parallel_safe = rel->consider_parallel;
    path->path.parallel_workers = workers;
    path->flags = CUSTOMPATH_SUPPORT_PROJECTION | CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
    path->methods = &path_methods;
    cost_scan(&path->path, estimate);
    return &path->path;
}

static void add_paths(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
    ScanEstimate estimate;
    List *steady = NIL;
    ListCell *cell;

    /* The clauses are not in their final order yet, which puts volatile ones late, as a rule. */
    foreach(cell, rel->baserestrictinfo)
        if (!contain_volatile_functions(lfirst(cell)))
            steady = lappend(steady, lfirst(cell));

    List *on_device = planner_device_clauses(steady);
    cost_estimate(&estimate, root, rel, on_device, entry);
    if (list_length(on_device) == list_length(rel->baserestrictinfo))
        fusion_offer_scan(root, rel, make_path(root, rel, &estimate, 0), estimate.staying);
    if (penstock_settings.mode == MODE_FORCE) {
        rel->pathlist = NIL;
        rel->partial_pathlist = NIL;
    } else if (!on_device) {
        return;
    }

    estimate.backend += estimate.rereading;

    Path *serial = make_path(root, rel, &estimate, 0);
    cost_staying_serial(root, serial, cost_of_stock_path(rel));
    add_path(rel, serial);

    int workers = rel->consider_parallel ? compute_parallel_worker(rel, rel->pages, -1,
                                                                   max_parallel_workers_per_gather)
                                         : 0;
    if (workers > 0)
        add_partial_path(rel, make_path(root, rel, &estimate, workers));
}

/*
 * An index is more than a matter of cost if sequential scans are disabled, and under SERIALIZABLE,
 * where locking the whole table would fail transactions that stock PostgreSQL lets commit.
 */
static bool needs_its_index(const RelOptInfo *rel)
{
    ListCell *cell;

    if (enable_seqscan && !IsolationIsSerializable())
        return false;
    foreach(cell, rel->pathlist)
        if (((Path *)lfirst(cell))->pathtype != T_SeqScan)
            return true;
    return false;
}

/* Cheap enough to run on every table of every query. */
static bool worth_considering(const PlannerInfo *root, const RelOptInfo *rel)
{
    if (penstock_settings.mode != MODE_AUTO)
        return penstock_settings.mode == MODE_FORCE && !needs_its_index(rel);
    return enable_seqscan && cost_could_win(root, rel) &&
           (penstock_settings.device != DEVICE_AUTO || shared_engine_state() <= ENGINE_RUNNING);
}

static void consider_relation(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
    if (next_pathlist_hook)
        next_pathlist_hook(root, rel, relid, entry);
    if (entry->rtekind != RTE_RELATION || IS_DUMMY_REL(rel))
        return;
    if (entry->inh)
        fusion_offer_append(root, rel);
    else if ((entry->relkind == RELKIND_RELATION || entry->relkind == RELKIND_MATVIEW) &&
             worth_considering(root, rel) && !planner_table_refusal(root, rel, entry))
        add_paths(root, rel, entry);
}

/* JIT compilation is chosen by cost, and cannot speed up the engine's share of it. */
static void reconsider_jit(PlannedStmt *statement, Cost backend_cost)
{
    if (backend_cost <= jit_above_cost)
        statement->jitFlags = PGJIT_NONE;
    if (backend_cost <= jit_optimize_above_cost)
        statement->jitFlags &= ~PGJIT_OPT3;
    if (backend_cost <= jit_inline_above_cost)
        statement->jitFlags &= ~PGJIT_INLINE;
}

static PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
    Cost outer_cost = offloaded_cost; /* planning can run queries */

    offloaded_cost = 0;

    PlannedStmt *statement =
        (next_planner_hook ? next_planner_hook : standard_planner)(query, text, options, params);
    if (offloaded_cost > 0)
        reconsider_jit(statement, Max(statement->planTree->total_cost - offloaded_cost, 1));
    offloaded_cost = outer_cost;
    return statement;
}

void planner_install_hooks(void)
{
    RegisterCustomScanMethods(&penstock_scan_methods);
    next_pathlist_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = consider_relation;
    next_planner_hook = planner_hook;
    planner_hook = plan_query;
}
