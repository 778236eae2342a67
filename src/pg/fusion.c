#include "pg/fusion.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "pg/compile.h"
#include "pg/cost.h"
#include "pg/pipeline.h"
#include "pg/planner.h"
#include "pg/scan.h"
#include "pg/settings.h"

/* Under penstock.mode = force a pipeline costs this much of its estimate, so that it wins. */
#define FORCED_SHARE 1e-6

/* Of penstock.query_memory, what one join's table may be expected to take. */
#define INNER_MEMORY_SHARE 0.5

#define LEAST_ANTI_SHARE 0.1

static set_join_pathlist_hook_type next_join_hook;

/* One for each run of the planner that has fusions. It goes when the planner's memory does. */
typedef struct Registry {
    struct Registry *next;
    const PlannerGlobal *owner;
    HTAB *fusions;
    MemoryContextCallback on_reset;
} Registry;

static Registry *registries;

static void forget_registry(void *argument)
{
    Registry **link = &registries;

    while (*link != argument)
        link = &(*link)->next;
    *link = (*link)->next;
}

static HTAB *find_registry(const PlannerInfo *root)
{
    for (Registry *registry = registries; registry; registry = registry->next)
        if (registry->owner == root->glob)
            return registry->fusions;
    return NULL;
}

static HTAB *create_registry(const PlannerInfo *root)
{
    MemoryContext context = GetMemoryChunkContext(root->glob);
    Registry *registry = MemoryContextAlloc(context, sizeof(Registry));
    HASHCTL options = {
        .keysize = sizeof(RelOptInfo *), .entrysize = sizeof(Fusion), .hcxt = context};

    *registry = (Registry){.next = registries,
                           .owner = root->glob,
                           .fusions = hash_create("penstock fusions", 16, &options,
                                                  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
                           .on_reset = {.func = forget_registry, .arg = registry}};
    MemoryContextRegisterResetCallback(context, &registry->on_reset);
    registries = registry;
    return registry->fusions;
}

const Fusion *fusion_of(const PlannerInfo *root, const RelOptInfo *rel)
{
    HTAB *fusions = find_registry(root);

    /* A pseudoconstant clause would put a gating node into the plan. */
    if (!fusions || root->hasPseudoConstantQuals)
        return NULL;
    /* A hook that runs after ours may have claimed it since. */
    return planner_is_claimed(rel) ? NULL : hash_search(fusions, &rel, HASH_FIND, NULL);
}

static const Fusion *remember(const PlannerInfo *root, Fusion fusion)
{
    HTAB *fusions = find_registry(root);
    Fusion *entry =
        hash_search(fusions ? fusions : create_registry(root), &fusion.rel, HASH_ENTER, NULL);

    *entry = fusion;
    return entry;
}

void fusion_offer_scan(PlannerInfo *root, RelOptInfo *rel, Path *path, Cost cost)
{
    remember(root, (Fusion){.rel = rel, .path = path, .cost = cost, .rows = rel->rows});
}

void fusion_offer_append(PlannerInfo *root, RelOptInfo *rel)
{
    Fusion fusion = {.rel = rel, .rows = rel->rows};
    List *paths = NIL;

    if (!find_registry(root))
        return;
    for (int i = 1; i < root->simple_rel_array_size; i++) {
        RelOptInfo *child = root->simple_rel_array[i];

        if (!child || !root->append_rel_array || !root->append_rel_array[i] ||
            root->append_rel_array[i]->parent_relid != rel->relid || IS_DUMMY_REL(child))
            continue;

        const Fusion *part = fusion_of(root, child);
        if (!part)
            return;
        paths = lappend(paths, part->path);
        fusion.cost += part->cost;
    }
    fusion.path = (Path *)create_append_path(root, rel, paths, NIL, NIL, NULL, 0, false, -1);
    if (paths)
        remember(root, fusion);
}

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *target_list,
                       List *restrictions, List *children)
{
    CustomScan *scan = makeNode(CustomScan);

    scan->scan.plan.targetlist = target_list;
    scan->flags = path->flags;
    scan->custom_plans = children;
    scan->custom_private = path->custom_private;
    scan->custom_scan_tlist = copyObject(((Plan *)linitial(children))->targetlist);
    scan->methods = linitial_int(linitial(path->custom_private)) >= FUSED_DISTINCT
                        ? &penstock_agg_methods
                        : &penstock_scan_methods;
    return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
    .CustomName = "PenstockPipeline",
    .PlanCustomPath = make_plan,
};

Path *fusion_make_path(PlannerInfo *root, const Fusion *fusion, FusedKind kind, Path *stock,
                       double rows, List *fields)
{
    CustomPath *path = makeNode(CustomPath);
    List *outputs = stock->pathtarget->exprs;
    double share = penstock_settings.mode == MODE_FORCE ? FORCED_SHARE : 1;
    bool may_stop_early = kind == FUSED_ROWS && root->tuple_fraction > 0;

    /* Each aggregate is an accumulator, whatever its partial state would cost PostgreSQL. */
    Cost engine = fusion->cost + cost_of_table() +
                  cost_in_engine(root, fusion->path->rows, NIL) *
                      (kind == FUSED_TOP_N ? 1 : 1 + 0.25 * list_length(outputs));

    path->path.pathtype = T_CustomScan;
    path->path.parent = fusion->rel;
    path->path.pathtarget = stock->pathtarget;
    path->path.rows = clamp_row_est(rows);
    path->path.total_cost = share * (engine + cost_of_transfer(rows, list_length(outputs)));
    path->path.startup_cost = kind == FUSED_ROWS
                                  ? Min(share * fusion->path->startup_cost, share * engine)
                                  : share * engine;
    path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    path->custom_paths = list_make1(stock);
    path->custom_private = list_make1(list_concat(list_make2_int(kind, may_stop_early),
                                                  fields ? fields : list_make4_int(0, 0, 0, 0)));
    path->methods = &path_methods;
    return &path->path;
}

void fusion_add_having(Path *path, List *comparisons)
{
    CustomPath *custom = castNode(CustomPath, path);

    custom->custom_private = list_concat(custom->custom_private, comparisons);
}

static bool varies_between_runs(List *restrictions)
{
    ListCell *cell;

    foreach(cell, restrictions)
        if (contain_volatile_functions(lfirst(cell)) ||
            contain_subplans((Node *)lfirst_node(RestrictInfo, cell)->clause))
            return true;
    return false;
}

/* An inner side is read a second time if any rows are left to PostgreSQL, and must not differ. */
static bool is_repeatable(const PlannerInfo *root, const RelOptInfo *inner)
{
    for (int relid = -1; (relid = bms_next_member(inner->relids, relid)) >= 0;) {
        const RangeTblEntry *entry = root->simple_rte_array[relid];
        const RelOptInfo *rel = root->simple_rel_array[relid];

        if (entry->rtekind == RTE_JOIN)
            continue;
        if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_FOREIGN_TABLE ||
            entry->tablesample || varies_between_runs(rel->baserestrictinfo) ||
            varies_between_runs(rel->joininfo))
            return false;
    }
    return true;
}

/* The clauses that a hash join would hash; NIL if a device cannot evaluate the join. */
static List *hash_clauses(const RelOptInfo *join, const RelOptInfo *outer, const RelOptInfo *inner,
                          JoinType type, List *restrictions)
{
    List *hashed = NIL;
    int keys = 0;
    ListCell *cell;

    foreach(cell, restrictions) {
        RestrictInfo *clause = lfirst(cell);
        Operand unused;

        if (compile_refusal(clause->clause))
            return NIL;
        if ((IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, join->relids)) ||
            !clause->can_join || !OidIsValid(clause->hashjoinoperator))
            continue;
        if ((bms_is_subset(clause->left_relids, outer->relids) &&
             bms_is_subset(clause->right_relids, inner->relids)) ||
            (bms_is_subset(clause->left_relids, inner->relids) &&
             bms_is_subset(clause->right_relids, outer->relids))) {
            hashed = lappend(hashed, clause);
            keys += pipeline_join_key((OpExpr *)clause->clause, &unused, &unused);
        }
    }
    return keys > 0 && keys <= PS_MAX_JOIN_KEYS ? hashed : NIL;
}

/* How the inner table is best filled: on the device, or by the backend from a stock path. */
static Fusion choose_inner(PlannerInfo *root, RelOptInfo *inner)
{
    const Fusion *fusion = fusion_of(root, inner);
    Path *stock = is_repeatable(root, inner)
                      ? inner->cheapest_total_path
                      : (Path *)create_material_path(inner, inner->cheapest_total_path);
    int columns = list_length(inner->reltarget->exprs);
    double rows = fusion ? fusion->rows : inner->rows;
    Fusion by_rows = {.rel = inner,
                      .path = stock,
                      .cost = stock->total_cost + cost_of_transfer(rows, columns),
                      .rows = rows};

    if (fusion && (fusion->cost < by_rows.cost || penstock_settings.mode == MODE_FORCE))
        return *fusion;
    return by_rows;
}

static bool fits_memory(const Fusion *inner)
{
    const PathTarget *target = inner->rel->reltarget;
    double bytes =
        inner->rows * (list_length(target->exprs) * sizeof(struct ps_cell) + 32 + target->width);

    return penstock_settings.mode == MODE_FORCE ||
           bytes < INNER_MEMORY_SHARE * 1024 * penstock_settings.query_kilobytes;
}

/*
 * Without a foreign key, the planner takes the parts of a composite key to be independent, and may
 * expect thousands of times too few rows. A cheap join would draw every plan to that mistake. Here
 * only the most selective part counts, up to a match for each row of a side.
 */
static double likely_rows(PlannerInfo *root, const RelOptInfo *join, const Fusion *outer,
                          const Fusion *inner, JoinType type, const JoinPathExtraData *extra)
{
    double rows = join->rows * outer->rows / Max(outer->rel->rows, 1);
    Selectivity least = 1;
    int keys = 0;
    ListCell *cell;

    if (type != JOIN_INNER)
        return rows;
    foreach(cell, extra->restrictlist) {
        if (OidIsValid(lfirst_node(RestrictInfo, cell)->hashjoinoperator)) {
            least = Min(least, clause_selectivity(root, lfirst(cell), 0, type, extra->sjinfo));
            keys++;
        }
    }

    double most = extra->inner_unique ? outer->rows : Max(outer->rows, inner->rows);
    return keys < 2 ? rows * inner->rows / Max(inner->rel->rows, 1)
                    : Max(rows, Min(outer->rows * inner->rows * least, most));
}

static Path *make_hash_join(PlannerInfo *root, RelOptInfo *join, JoinType type, Path *outer,
                            Path *inner, List *hashed, JoinPathExtraData *extra)
{
    JoinCostWorkspace workspace;

    initial_cost_hashjoin(root, &workspace, type, hashed, outer, inner, extra, false);
    return (Path *)create_hashjoin_path(root, join, type, &workspace, extra, outer, inner, false,
                                        extra->restrictlist, NULL, hashed);
}

static bool may_fuse_join(const PlannerInfo *root, const RelOptInfo *join, const RelOptInfo *inner,
                          JoinType type)
{
    /* The genetic optimizer frees its relations, which fusions would outlive. */
    return enable_hashjoin && join->reloptkind == RELOPT_JOINREL && !root->join_search_private &&
           (type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI) &&
           !root->rowMarks && bms_is_empty(join->lateral_relids) &&
           !inner->cheapest_total_path->param_info &&
           (!planner_may_be_correlated(root) || is_repeatable(root, inner));
}

/* Remembers the join as a fusion if it is the cheapest so far. */
static void fuse_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer_rel,
                      RelOptInfo *inner_rel, JoinType type, JoinPathExtraData *extra)
{
    const Fusion *outer = fusion_of(root, outer_rel);

    if (!outer || outer->joins == PS_MAX_JOINS || !may_fuse_join(root, join, inner_rel, type))
        return;

    Fusion inner = choose_inner(root, inner_rel);
    const Fusion *best = fusion_of(root, join);
    Fusion fusion = {.rel = join,
                     .rows = likely_rows(root, join, outer, &inner, type, extra),
                     .joins = outer->joins + 1,
                     .tables = outer->tables + inner.tables + 1};

    /* Storing and indexing a record takes about three times as long as probing for one. */
    fusion.cost =
        outer->cost + inner.cost + cost_of_table() +
        3 * cost_in_engine(root, inner.rows, NIL) * list_length(inner_rel->reltarget->exprs) +
        cost_in_engine(root, Max(outer->rows, fusion.rows), extra->restrictlist);
    /* One row is a common estimate of an anti join, and no reason to put it before the others. */
    if (type == JOIN_ANTI)
        fusion.cost += cost_of_transfer(LEAST_ANTI_SHARE * outer->rows, 0);
    if (fusion.tables >= PS_MAX_TABLES || !fits_memory(&inner) ||
        (best && best->cost <= fusion.cost))
        return;

    List *hashed = hash_clauses(join, outer_rel, inner_rel, type, extra->restrictlist);
    if (!hashed)
        return;
    fusion.path = make_hash_join(root, join, type, outer->path, inner.path, hashed, extra);
    fusion.yields_rows =
        best ? best->yields_rows : sink_is_possible(PS_SINK_APPEND, join->reltarget->exprs);
    fusion.stock_cost = best ? best->stock_cost : INFINITY;
    remember(root, fusion);
}

/* It replaces any earlier offer, whose cost rested on fewer of the stock paths. */
static void offer_rows(PlannerInfo *root, Fusion fusion)
{
    RelOptInfo *join = fusion.rel;
    Path *path = fusion_make_path(root, &fusion, FUSED_ROWS, fusion.path, fusion.rows, NIL);
    ListCell *cell;

    foreach(cell, join->pathlist)
        if (IsA(lfirst(cell), CustomPath) && ((CustomPath *)lfirst(cell))->methods == &path_methods)
            join->pathlist = foreach_delete_current(join->pathlist, cell);
    fusion.stock_cost = Min(fusion.stock_cost, cost_of_stock_path(join));
    remember(root, fusion);
    cost_staying_serial(root, path, fusion.stock_cost);
    add_path(join, path);
}

static void consider_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer_rel,
                          RelOptInfo *inner_rel, JoinType type, JoinPathExtraData *extra)
{
    if (next_join_hook)
        next_join_hook(root, join, outer_rel, inner_rel, type, extra);
    fuse_join(root, join, outer_rel, inner_rel, type, extra);

    const Fusion *fusion = fusion_of(root, join);
    if (fusion && fusion->yields_rows)
        offer_rows(root, *fusion);
}

void fusion_install_hooks(void)
{
    RegisterCustomScanMethods(&penstock_agg_methods);
    next_join_hook = set_join_pathlist_hook;
    set_join_pathlist_hook = consider_join;
}
