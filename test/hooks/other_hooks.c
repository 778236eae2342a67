/*
 * Stands for another extension on the planner hooks that pg_penstock uses. It logs each call. As
 * extensions that keep a table's rows elsewhere do, it replaces the scans of one table,
 * "elsewhere", with its own, which has no rows.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_scan;
static set_join_pathlist_hook_type next_join;
static create_upper_paths_hook_type next_upper;

static void begin(CustomScanState *node, EState *estate, int flags)
{
}

static void do_nothing(CustomScanState *node)
{
}

static TupleTableSlot *no_row(CustomScanState *node)
{
    return NULL;
}

static Node *create_state(CustomScan *plan)
{
    static const CustomExecMethods methods = {.CustomName = "Elsewhere",
                                              .BeginCustomScan = begin,
                                              .ExecCustomScan = no_row,
                                              .EndCustomScan = do_nothing,
                                              .ReScanCustomScan = do_nothing};
    CustomScanState *state = makeNode(CustomScanState);

    state->methods = &methods;
    return (Node *)state;
}

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *target_list,
                       List *restrictions, List *children)
{
    static const CustomScanMethods methods = {"Elsewhere", create_state};
    CustomScan *scan = makeNode(CustomScan);

    scan->scan.plan.targetlist = target_list;
    scan->scan.scanrelid = rel->relid;
    scan->methods = &methods;
    return &scan->scan.plan;
}

static void on_scan(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
    static const CustomPathMethods methods = {.CustomName = "Elsewhere",
                                              .PlanCustomPath = make_plan};

    elog(DEBUG1, "other hook: scan");
    if (next_scan)
        next_scan(root, rel, relid, entry);
    if (entry->rtekind != RTE_RELATION || strcmp(get_rel_name(entry->relid), "elsewhere") != 0)
        return;

    CustomPath *path = makeNode(CustomPath);

    path->path.pathtype = T_CustomScan;
    path->path.parent = rel;
    path->path.pathtarget = rel->reltarget;
    path->path.rows = rel->rows;
    path->path.total_cost = 1e6;
    path->methods = &methods;
    rel->pathlist = list_make1(path);
    rel->partial_pathlist = NIL;
}

static void on_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
                    JoinType type, JoinPathExtraData *extra)
{
    elog(DEBUG1, "other hook: join");
    if (next_join)
        next_join(root, join, outer, inner, type, extra);
}

static void on_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                     RelOptInfo *output, void *extra)
{
    elog(DEBUG1, "other hook: upper");
    if (next_upper)
        next_upper(root, stage, input, output, extra);
}

static PlannedStmt *on_plan(Query *query, const char *text, int options, ParamListInfo params)
{
    elog(DEBUG1, "other hook: planner");
    return (next_planner ? next_planner : standard_planner)(query, text, options, params);
}

void _PG_init(void)
{
    next_planner = planner_hook;
    planner_hook = on_plan;
    next_scan = set_rel_pathlist_hook;
    set_rel_pathlist_hook = on_scan;
    next_join = set_join_pathlist_hook;
    set_join_pathlist_hook = on_join;
    next_upper = create_upper_paths_hook;
    create_upper_paths_hook = on_upper;
}
