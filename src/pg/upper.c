/*
 * The engine's results are always partial: it may split a group, repeat a distinct row, or return
 * more than the best N. A stock node above it finishes the work, with PostgreSQL's own equality
 * and order.
 */
#include "pg/fusion.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg/aggregate.h"
#include "pg/compat.h"
#include "pg/compiler.h"
#include "pg/cost.h"
#include "pg/groups.h"
#include "pg/having.h"
#include "pg/settings.h"
#include "pg/upper.h"

#define MAX_TOP_N 100000

/* Each of a top-N's few rounds returns up to N rows. */
#define TOP_N_CANDIDATES 4

#define FIRST_GROUPS 1024

#define VALUES_PER_BUCKET 50
#define INSURANCE_SHARE 0.1

static create_upper_paths_hook_type next_upper_hook;

/*
 * The cost of reading pages can dwarf the rest, and add_path() keeps the earlier of two paths that
 * are within 1%. So those that cost as much before their first row make way. A long scan is also
 * spared the cost of its sink, which insures it against far more rows than were expected.
 */
static void offer(RelOptInfo *rel, Path *path)
{
    Cost spared = Min(cost_of_table(), INSURANCE_SHARE * path->total_cost);
    ListCell *cell;

    foreach(cell, rel->pathlist)
        if (penstock_settings.mode == MODE_FORCE ||
            (((Path *)lfirst(cell))->total_cost * 1.01 + spared > path->total_cost &&
             ((Path *)lfirst(cell))->startup_cost * 1.01 + spared > path->startup_cost))
            rel->pathlist = foreach_delete_current(rel->pathlist, cell);
    add_path(rel, path);
}

/* How many rows a constant LIMIT and OFFSET take from the sort, or 0 if that is not a top-N. */
static int top_n_count(const Query *query)
{
    const Const *count = (const Const *)query->limitCount;
    const Const *offset = (const Const *)query->limitOffset;

    if (!query->sortClause || !count || !IsA(count, Const) || count->constisnull ||
        (offset && !IsA(offset, Const)))
        return 0;

    double rows =
        (double)DatumGetInt64(count->constvalue) +
        (offset && !offset->constisnull ? (double)Max(DatumGetInt64(offset->constvalue), 0) : 0);
    return rows >= 1 && rows <= MAX_TOP_N ? (int)rows : 0;
}

static Path *project(PlannerInfo *root, const Fusion *fusion, PathTarget *target)
{
    return (Path *)create_projection_path(root, fusion->rel, fusion->path, target);
}

static double count_groups(PlannerInfo *root, const Fusion *fusion, List *expressions)
{
    return expressions ? estimate_num_groups(root, expressions, fusion->path->rows, NULL, NULL) : 1;
}

/* Whether an expression maps many values to one, as date_trunc() and integer division do. */
static bool makes_buckets(Expr *expression)
{
    static const uint8 opcodes[] = {PS_OP_DATE_TRUNC, PS_OP_DATE_TRUNC_ZONED,  PS_OP_EXTRACT,
                                    PS_OP_DATE_PART,  PS_OP_TIMESTAMP_TO_DATE, PS_OP_DIV_INT,
                                    PS_OP_MOD_INT,    PS_OP_ROUND_FLOAT,       PS_OP_ROUND_DECIMAL,
                                    PS_OP_STRING_END, PS_OP_SUBSTRING,         PS_OP_LENGTH};

    for (size_t i = 0; i < lengthof(opcodes); i++)
        if (is_call_of(expression, opcodes[i]))
            return true;
    return false;
}

/* PostgreSQL expects as many buckets as their column has values, which would rule out most. */
static double count_partial_groups(List *expressions, double groups)
{
    ListCell *cell;

    foreach(cell, expressions)
        if (makes_buckets(lfirst(cell)))
            return Min(groups, Max(groups / VALUES_PER_BUCKET, DEFAULT_NUM_DISTINCT));
    return groups;
}

/* The distinct rows of the relation's target, or NULL. */
static Path *make_distinct_path(PlannerInfo *root, const Fusion *fusion)
{
    PathTarget *target = fusion->rel->reltarget;

    if (!target->exprs || !sink_is_possible(PS_SINK_GROUP, target->exprs))
        return NULL;
    return fusion_make_path(
        root, fusion, FUSED_DISTINCT, project(root, fusion, target),
        count_partial_groups(target->exprs, count_groups(root, fusion, target->exprs)), NIL);
}

/* It does not look inside a grouping column, whose inputs would split the groups. */
static bool add_inputs(Node *node, void *context)
{
    PathTarget *target = context;

    if (!node || list_member(target->exprs, node))
        return false;
    if (!IsA(node, Var) && !IsA(node, Aggref) && !IsA(node, GroupingFunc) &&
        !IsA(node, PlaceHolderVar))
        return expression_tree_walker(node, add_inputs, target);
    add_column_to_pathtarget(target, (Expr *)node, 0);
    return false;
}

/* The grouping columns, then the other columns and the aggregates that the result needs. */
static PathTarget *make_partial_target(PlannerInfo *root, const PathTarget *final, List *grouping,
                                       Node *having)
{
    PathTarget *target = create_empty_pathtarget();
    List *others = having ? list_make1(having) : NIL;
    ListCell *cell;

    foreach(cell, final->exprs) {
        Index reference = get_pathtarget_sortgroupref(final, foreach_current_index(cell));

        if (reference && get_sortgroupref_clause_noerr(reference, grouping))
            add_column_to_pathtarget(target, lfirst(cell), reference);
        else
            others = lappend(others, lfirst(cell));
    }
    add_inputs((Node *)others, target);
    return set_pathtarget_cost_width(root, target);
}

static Path *make_aggregate(PlannerInfo *root, RelOptInfo *rel, Path *input, PathTarget *target,
                            AggStrategy strategy, AggSplit split, Node *having, double groups)
{
    AggClauseCosts costs = {};

    get_agg_clause_costs(root, split, &costs);
    return (Path *)create_agg_path(root, rel, input, target,
                                   root->parse->groupClause ? strategy : AGG_PLAIN, split,
                                   compat_group_clause(root), (List *)having, &costs, groups);
}

/* For ORDER BY aggregate LIMIT n: the fields with which whole groups can be ruled out, or NIL. */
static List *best_groups_fields(const PlannerInfo *root, const PathTarget *target,
                                const Node *having)
{
    const Query *query = root->parse;
    int limit = top_n_count(query);
    ListCell *cell;

    if (!limit || having || query->distinctClause || query->hasWindowFuncs)
        return NIL;

    SortGroupClause *order = linitial(query->sortClause);
    Node *key = get_sortgroupclause_expr(order, root->processed_tlist);
    Operand unused;
    bool descending;

    foreach(cell, target->exprs)
        if (IsA(key, Aggref) && equal(key, lfirst(cell)) &&
            operand_for_order(&unused, (Expr *)key, order->sortop, &descending))
            return list_make4_int(limit, (int)order->sortop, order->nulls_first,
                                  foreach_current_index(cell));
    return NIL;
}

/* PostgreSQL finalises only the best groups. The rows stay, since the engine's table is sized by
 * them. */
static void discount_dropped_groups(Path *final, const Path *partial, int limit)
{
    double share = Min(TOP_N_CANDIDATES * limit / partial->rows, 1);

    final->startup_cost = partial->total_cost + share * (final->startup_cost - partial->total_cost);
    final->total_cost = partial->total_cost + share * (final->total_cost - partial->total_cost);
}

/* An Aggregate clears a table for all its expected groups, which can take longer than the scan. */
static void start_with_small_table(Path *aggregate)
{
    castNode(AggPath, aggregate)->numGroups = Min(((AggPath *)aggregate)->numGroups, FIRST_GROUPS);
}

/* One that does plans its batches by the number of groups. */
static bool expects_to_spill(PlannerInfo *root, Path *aggregate, double groups)
{
    AggClauseCosts costs = {};

    get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
    return estimate_hashagg_tablesize(root, aggregate, &costs, groups) >
           (double)get_hash_memory_limit();
}

static void offer_partial_aggregation(PlannerInfo *root, const Fusion *fusion, RelOptInfo *rel,
                                      PathTarget *target, Node *having, double groups)
{
    List *fields = best_groups_fields(root, target, having);
    List *comparisons = having_comparisons(root, (List *)having, target);
    ListCell *cell;

    /* Without GROUP BY, PostgreSQL would make up an empty group in place of a dropped one. */
    if ((fields || comparisons) && !(compat_group_clause(root) && groups_are_whole(root, target)))
        fields = comparisons = NIL;
    foreach(cell, target->exprs) {
        if (IsA(lfirst(cell), Aggref)) {
            lfirst(cell) = copyObject(lfirst_node(Aggref, cell));
            mark_partial_aggref(lfirst(cell), AGGSPLIT_INITIAL_SERIAL);
        }
    }
    if (!target->exprs || !sink_is_possible(PS_SINK_GROUP, target->exprs))
        return;

    Path *stock = make_aggregate(root, rel, project(root, fusion, fusion->rel->reltarget), target,
                                 AGG_HASHED, AGGSPLIT_INITIAL_SERIAL, NULL, groups);
    Path *partial = fusion_make_path(root, fusion, FUSED_AGGREGATE, stock,
                                     count_partial_groups(target->exprs, groups), fields);

    start_with_small_table(stock);
    fusion_add_having(partial, comparisons);

    Path *final = make_aggregate(root, rel, partial, rel->reltarget, AGG_HASHED,
                                 AGGSPLIT_FINAL_DESERIAL, having, groups);
    if (fields)
        discount_dropped_groups(final, partial, linitial_int(fields));
    if (!expects_to_spill(root, partial, groups))
        start_with_small_table(final);
    offer(rel, final);
}

static bool all_ignore_duplicates(const PathTarget *target)
{
    ListCell *cell;

    foreach(cell, target->exprs)
        if (IsA(lfirst(cell), Aggref) && (!aggregate_ignores_duplicates(lfirst(cell)) ||
                                          contain_volatile_functions(lfirst(cell))))
            return false;
    return true;
}

/* Without PostgreSQL's hopeful assumption that the columns of one table are correlated. */
static bool has_few_combinations(PlannerInfo *root, const Fusion *fusion)
{
    double combinations = 1;
    ListCell *cell;

    foreach(cell, fusion->rel->reltarget->exprs)
        combinations *= count_groups(root, fusion, list_make1(lfirst(cell)));
    return combinations < fusion->path->rows / 4;
}

/* For count(DISTINCT x) and the like: stock aggregates over the distinct input rows. */
static void offer_distinct_aggregation(PlannerInfo *root, const Fusion *fusion, RelOptInfo *rel,
                                       const GroupPathExtraData *extra, double groups)
{
    Path *input = make_distinct_path(root, fusion);
    bool hashes = extra->flags & GROUPING_CAN_USE_HASH;

    /* With no DISTINCT aggregate to sort for, a stock plan is quick, and only few rows beat it. */
    if (!input || (root->numOrderedAggs == 0 && penstock_settings.mode != MODE_FORCE &&
                   !has_few_combinations(root, fusion)))
        return;
    if (root->group_pathkeys && !hashes)
        input = (Path *)create_sort_path(root, rel, input, root->group_pathkeys, -1);
    offer(rel, make_aggregate(root, rel, input, rel->reltarget, hashes ? AGG_HASHED : AGG_SORTED,
                              AGGSPLIT_SIMPLE, extra->havingQual, groups));
}

static void consider_grouping(PlannerInfo *root, const Fusion *fusion, RelOptInfo *rel,
                              const GroupPathExtraData *extra)
{
    List *grouping = compat_group_clause(root);

    if (root->parse->groupingSets || (root->parse->groupClause && !grouping))
        return;

    PathTarget *target = make_partial_target(root, rel->reltarget, grouping, extra->havingQual);
    double groups =
        count_groups(root, fusion, get_sortgrouplist_exprs(grouping, extra->targetList));

    if ((extra->flags & GROUPING_CAN_USE_SORT) && root->parse->hasAggs &&
        all_ignore_duplicates(target))
        offer_distinct_aggregation(root, fusion, rel, extra, groups);
    if ((extra->flags & GROUPING_CAN_PARTIAL_AGG) &&
        (!grouping || (extra->flags & GROUPING_CAN_USE_HASH)))
        offer_partial_aggregation(root, fusion, rel, target, extra->havingQual, groups);
}

static void consider_distinct(PlannerInfo *root, const Fusion *fusion, RelOptInfo *rel)
{
    List *clause = root->parse->distinctClause;

    /* All rows are alike, and PostgreSQL can stop at the first. */
    if (!root->distinct_pathkeys && grouping_is_sortable(clause))
        return;

    Path *input = root->parse->hasDistinctOn || !grouping_is_hashable(clause)
                      ? NULL
                      : make_distinct_path(root, fusion);

    if (input)
        offer(rel, (Path *)create_agg_path(root, rel, input, input->pathtarget, AGG_HASHED,
                                           AGGSPLIT_SIMPLE, clause, NIL, NULL, input->rows));
}

static void consider_top_n(PlannerInfo *root, const Fusion *fusion, RelOptInfo *rel)
{
    const Query *query = root->parse;
    PathTarget *input_target = fusion->rel->reltarget;
    int limit = top_n_count(query);

    if (!limit || !root->sort_pathkeys || contain_volatile_functions((Node *)input_target->exprs))
        return;

    SortGroupClause *order = linitial(query->sortClause);
    Expr *key = (Expr *)get_sortgroupclause_expr(order, root->processed_tlist);
    PathTarget *target = create_empty_pathtarget();
    Operand operand;
    bool descending;

    add_new_columns_to_pathtarget(
        target, pull_var_clause((Node *)input_target->exprs, PVC_INCLUDE_PLACEHOLDERS));
    add_column_to_pathtarget(target, key, 0);
    /* The key takes two registers. */
    if (!operand_for_order(&operand, key, order->sortop, &descending) ||
        !sink_is_possible(PS_SINK_APPEND, lappend(list_copy(target->exprs), key)))
        return;

    double rows = fusion->path->rows;
    double ties = rows / count_groups(root, fusion, list_make1(key));
    Path *path = fusion_make_path(root, fusion, FUSED_TOP_N,
                                  project(root, fusion, set_pathtarget_cost_width(root, target)),
                                  Min(rows, TOP_N_CANDIDATES * limit + ties),
                                  list_make4_int(limit, (int)order->sortop, order->nulls_first, 0));
    PathTarget *final_target = root->upper_targets[UPPERREL_ORDERED];

    path = (Path *)create_projection_path(root, fusion->rel, path, input_target);
    path = (Path *)create_sort_path(root, rel, path, root->sort_pathkeys, root->limit_tuples);
    offer(rel, final_target == input_target
                   ? path
                   : apply_projection_to_path(root, rel, path, final_target));
}

static void consider_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                           RelOptInfo *output, void *extra)
{
    if (next_upper_hook)
        next_upper_hook(root, stage, input, output, extra);

    const Fusion *fusion = input ? fusion_of(root, input) : NULL;
    if (!fusion || IS_OTHER_REL(input) || root->parse->hasTargetSRFs)
        return;
    if (stage == UPPERREL_GROUP_AGG)
        consider_grouping(root, fusion, output, extra);
    else if (stage == UPPERREL_DISTINCT)
        consider_distinct(root, fusion, output);
    else if (stage == UPPERREL_ORDERED)
        consider_top_n(root, fusion, output);
}

void upper_install_hooks(void)
{
    next_upper_hook = create_upper_paths_hook;
    create_upper_paths_hook = consider_upper;
}
