#include "pg/pipeline.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/compile.h"
#include "pg/ranges.h"
#include "pg/scan.h"

Var *pipeline_output_column(const Plan *plan, int number)
{
    return makeVarFromTargetEntry(OUTER_VAR, list_nth(plan->targetlist, number - 1));
}

static bool is_projection(const PlanState *node)
{
    return IsA(node, ResultState) && outerPlanState(node) && !node->plan->qual &&
           !((const Result *)node->plan)->resconstantqual;
}

static bool is_offloaded_scan(const PlanState *node)
{
    return IsA(node, CustomScanState) &&
           ((const CustomScan *)node->plan)->methods == &penstock_scan_methods &&
           ((const Scan *)node->plan)->scanrelid > 0 && !node->plan->qual &&
           !node->plan->parallel_aware;
}

static bool add_leaves(Pipeline *pipeline, PlanState *node)
{
    if (IsA(node, AppendState)) {
        AppendState *append = (AppendState *)node;

        for (int i = 0; i < append->as_nplans; i++)
            if (!add_leaves(pipeline, append->appendplans[i]))
                return false;
        return true;
    }

    Leaf *leaf = palloc0(sizeof(Leaf));
    leaf->scan = (CustomScanState *)node;
    pipeline->leaves = lappend(pipeline->leaves, leaf);
    return is_offloaded_scan(node);
}

bool pipeline_join_key(const OpExpr *clause, Operand *outer, Operand *inner)
{
    const DeviceFunction *function = device_function(get_opcode(clause->opno));

    if (!function || (function->opcode != PS_OP_CMP_INT && function->opcode != PS_OP_EQ_BYTES) ||
        function->prepare[0] != function->prepare[1] ||
        (function->prepare[0] && function->prepare[0] != PS_OP_TRIM_PADDING) ||
        (function->collation != COLLATION_ANY &&
         (!OidIsValid(clause->inputcollid) || !get_collation_isdeterministic(clause->inputcollid))))
        return false;

    enum ps_class value_class = ps_signatures[function->opcode].args[0];
    *outer =
        (Operand){.expression = linitial(clause->args), value_class, {function->prepare[0]}, 0};
    *inner = (Operand){.expression = lsecond(clause->args), value_class, {function->prepare[0]}, 0};
    return true;
}

/* The clauses that are keys, with `inner_keys` from the Hash node's own expressions for them. */
static bool find_keys(Stage *stage)
{
    const Hash *hash = (const Hash *)innerPlan(stage->join->js.ps.plan);
    ListCell *clause;
    ListCell *inner_key;

    forboth(clause, ((const HashJoin *)stage->join->js.ps.plan)->hashclauses, inner_key,
            hash->hashkeys) {
        Operand outer;
        Operand *inner = palloc(sizeof(Operand));

        if (pipeline_join_key(lfirst(clause), &outer, inner)) {
            inner->expression = lfirst(inner_key);
            stage->inner_keys = lappend(stage->inner_keys, inner);
        }
    }
    return stage->inner_keys && list_length(stage->inner_keys) <= PS_MAX_JOIN_KEYS;
}

static bool add_stages(Pipeline *pipeline, PlanState *node)
{
    if (is_projection(node))
        return add_stages(pipeline, outerPlanState(node));
    if (!IsA(node, HashJoinState)) {
        pipeline->source = node;
        return add_leaves(pipeline, node);
    }

    Stage *stage = palloc0(sizeof(Stage));
    JoinType type = ((HashJoinState *)node)->js.jointype;

    stage->join = (HashJoinState *)node;
    stage->inner = outerPlanState(innerPlanState(node));
    if ((type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI) ||
        !add_stages(pipeline, outerPlanState(node)) || !find_keys(stage))
        return false;
    pipeline->stages = lappend(pipeline->stages, stage);
    return list_length(pipeline->stages) <= PS_MAX_JOINS;
}

/* Rewrites an expression that belongs to `node` in terms of a leaf's columns and joined cells. */
typedef struct Resolver {
    Pipeline *pipeline;
    const Leaf *leaf;
    const PlanState *node;
} Resolver;

static Node *resolve_at(const Resolver *resolver, const PlanState *node, Node *expression);

/* Adds the column to the inner table, the first time that it is met. */
static Node *joined_cell(const Resolver *resolver, const Var *column)
{
    List *stages = resolver->pipeline->stages;
    int number = 0;

    while ((PlanState *)((Stage *)list_nth(stages, number))->join != resolver->node)
        number++;

    Stage *stage = list_nth(stages, number);
    Var *inner_column = pipeline_output_column(stage->inner->plan, column->varattno);
    Var *cell = copyObject((Var *)column);
    int index = 0;

    while (index < list_length(stage->inner_columns) &&
           list_nth_node(Var, stage->inner_columns, index)->varattno != column->varattno)
        index++;
    if (index == list_length(stage->inner_columns))
        stage->inner_columns = lappend(stage->inner_columns, inner_column);
    cell->varno = JOINED_VARNO(number);
    cell->varattno = (AttrNumber)(list_length(stage->inner_keys) + index + 1);
    return (Node *)cell;
}

/* A column of `node`'s output. An Append's children all have the same columns. */
static Node *resolve_output(const Resolver *resolver, const PlanState *node, int number)
{
    if (node == resolver->pipeline->source)
        node = &resolver->leaf->scan->ss.ps;
    return resolve_at(resolver, node,
                      (Node *)list_nth_node(TargetEntry, node->plan->targetlist, number - 1)->expr);
}

static Node *resolve(Node *node, void *context)
{
    const Resolver *resolver = context;
    const Var *column = (const Var *)node;

    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, resolve, context);
    if (column->varno == INNER_VAR)
        return joined_cell(resolver, column);
    if (column->varno == OUTER_VAR)
        return resolve_output(
            resolver, resolver->node ? outerPlanState(resolver->node) : resolver->pipeline->top,
            column->varattno);
    return node;
}

/* With no `node`, the expression is over the pipeline's output. */
static Node *resolve_at(const Resolver *resolver, const PlanState *node, Node *expression)
{
    Resolver inner = {resolver->pipeline, resolver->leaf, node};

    return resolve(expression, &inner);
}

/* One leaf's program in the making. A refusal is sticky. */
typedef struct Assembly {
    Resolver resolver;
    Builder builder;
    Constants *constants; /* for a trial, in which they are unknown; else NULL */
    bool failed;
} Assembly;

static void *prepare(Assembly *assembly, const PlanState *node, void *expression)
{
    Node *resolved = resolve_at(&assembly->resolver, node, expression);

    if (assembly->constants)
        return constants_extract(assembly->constants, (Expr *)resolved);

    Node *folded = constants_fold(resolved, assembly->resolver.leaf->scan->ss.ps.ps_ExprContext);
    assembly->failed |= resolved && !folded;
    return folded;
}

static void add_filters(Assembly *assembly, const PlanState *node, List *clauses)
{
    clauses = prepare(assembly, node, clauses);
    assembly->failed = assembly->failed ||
                       !ranges_compile_clauses(&assembly->builder, clauses, assembly->constants);
}

static enum ps_class add_operand(Assembly *assembly, const PlanState *node, Operand operand,
                                 int dst)
{
    operand.expression = prepare(assembly, node, operand.expression);

    enum ps_class value_class =
        assembly->failed ? PS_NONE
                         : operand_compile(&operand, &assembly->builder, assembly->constants, dst);
    assembly->failed |= value_class == PS_NONE;
    return value_class;
}

static void add_marker(Assembly *assembly, uint8 opcode, int slot)
{
    builder_add_instruction(&assembly->builder,
                            (struct ps_instruction){.opcode = opcode, .slot = (uint8)slot});
}

static void add_join(Assembly *assembly, const Stage *stage, int number)
{
    static const uint8 kinds[] = {[JOIN_INNER] = PS_JOIN_INNER,
                                  [JOIN_LEFT] = PS_JOIN_LEFT,
                                  [JOIN_SEMI] = PS_JOIN_SEMI,
                                  [JOIN_ANTI] = PS_JOIN_ANTI};
    const PlanState *node = &stage->join->js.ps;
    const HashJoin *plan = (const HashJoin *)node->plan;
    struct ps_join *join = &assembly->builder.header.joins[number];
    List *conditions = NIL;
    ListCell *cell;

    *join = (struct ps_join){.kind = kinds[plan->join.jointype],
                             .table = stage->table.number,
                             .cell_count = (uint8)stage->table.shape.cell_count};
    foreach(cell, plan->hashclauses) {
        Operand outer;
        Operand inner;

        if (!pipeline_join_key(lfirst(cell), &outer, &inner)) {
            conditions = lappend(conditions, lfirst(cell));
            continue;
        }
        join->key_classes[join->key_count] = add_operand(assembly, node, outer, join->key_count);
        join->key_count++;
    }
    add_marker(assembly, PS_OP_PROBE, number);

    conditions = list_concat(conditions, plan->join.joinqual);
    if (join->kind == PS_JOIN_INNER) {
        add_filters(assembly, node, conditions);
    } else {
        add_operand(assembly, node, (Operand){.expression = make_ands_explicit(conditions), PS_INT},
                    0);
        add_marker(assembly, PS_OP_MATCH, number);
    }
    add_filters(assembly, node, plan->join.plan.qual);
    add_marker(assembly, PS_OP_TALLY, number + 1);
}

/* Returns the key, which the records carry so that the bound can be tightened. */
static Operand *add_threshold(Assembly *assembly, const Threshold *threshold, Expr *expression)
{
    Operand *key = palloc0(sizeof(Operand));
    bool descending;

    if (!operand_for_order(key, expression, threshold->sort_operator, &descending)) {
        assembly->failed = true;
    } else if (threshold->is_known) {
        /* Without a step between the column and the range, the cache can skip pieces by it. */
        bool scaled = key->steps[0] == PS_OP_MANTISSA;
        Operand tested = scaled ? (Operand){.expression = expression, PS_DECIMAL} : *key;
        int128 margin = key->steps[0] == PS_OP_DECIMAL_KEY ? PS_KEY_SCALES : 0;

        operand_compile(&tested, &assembly->builder, assembly->constants, 0);
        ranges_emit(&assembly->builder,
                    descending ? (int64)Max(threshold->bound - margin, PG_INT64_MIN) : PG_INT64_MIN,
                    descending ? PG_INT64_MAX : (int64)Min(threshold->bound + margin, PG_INT64_MAX),
                    scaled ? key->imm : -1, threshold->nulls_first);
    }
    return key;
}

static Sink *assemble(Assembly *assembly)
{
    const Pipeline *pipeline = assembly->resolver.pipeline;
    const PlanState *scan = &assembly->resolver.leaf->scan->ss.ps;
    const Filter *filter = assembly->resolver.leaf->filter;
    List *keys = NIL;
    ListCell *cell;

    builder_init(&assembly->builder);
    assembly->builder.header.join_count = (uint8)list_length(pipeline->stages);
    if (assembly->constants)
        add_filters(assembly, scan, ((const CustomScan *)scan->plan)->custom_exprs);
    else if (!filter ||
             !ranges_compile_clauses(&assembly->builder, filter->device_clauses, filter->constants))
        return NULL;
    /* With no joins, the rows that a top-N's bound removes count as the filter's. */
    if (pipeline->stages)
        add_marker(assembly, PS_OP_TALLY, 0);
    foreach(cell, pipeline->stages)
        add_join(assembly, lfirst(cell), foreach_current_index(cell));

    foreach(cell, pipeline->keys) {
        Operand *key = memcpy(palloc(sizeof(Operand)), lfirst(cell), sizeof(Operand));

        key->expression = prepare(assembly, NULL, key->expression);
        keys = lappend(keys, key);
    }

    List *columns = prepare(assembly, NULL, pipeline->columns);
    if (!assembly->failed && pipeline->threshold)
        keys = list_make1(add_threshold(assembly, pipeline->threshold, llast(columns)));
    if (assembly->failed)
        return NULL;
    if (!pipeline->stages)
        add_marker(assembly, PS_OP_TALLY, 0);

    Sink *sink = sink_create(pipeline->kind, keys, columns);
    /* Cells that a join will load must be in the class of a stored column. */
    for (int i = list_length(keys); pipeline->keys && i < sink->format.cell_count; i++)
        sink->operands[i].is_stored = true;
    return sink_compile(sink, &assembly->builder, assembly->constants) ? sink : NULL;
}

struct ps_program *pipeline_compile(Pipeline *pipeline, const Leaf *leaf, uint8 sink_table,
                                    Sink **sink)
{
    Assembly assembly = {.resolver = {pipeline, leaf, NULL}};

    *sink = assemble(&assembly);
    assembly.builder.header.sink.table = sink_table;
    return *sink ? builder_finish(&assembly.builder,
                                  RelationGetDescr(leaf->scan->ss.ss_currentRelation), NULL)
                 : NULL;
}

/* The trial compilation has found which columns the inner side must supply. */
static bool complete_stage(Stage *stage)
{
    PlanState *hash = innerPlanState(stage->join);
    ListCell *cell;

    /* It is there to replay its rows, but keeps none unless it is told to. */
    if (IsA(stage->inner, MaterialState))
        ((MaterialState *)stage->inner)->eflags |= EXEC_FLAG_REWIND;
    foreach(cell, stage->inner_keys)
        stage->inner_states =
            lappend(stage->inner_states, ExecInitExpr(((Operand *)lfirst(cell))->expression, hash));
    foreach(cell, stage->inner_columns) {
        if (get_typlen(exprType(lfirst(cell))) < PS_VARLENA)
            return false;
        stage->inner_states = lappend(stage->inner_states, ExecInitExpr(lfirst(cell), hash));
    }
    stage->inner_pipeline = pipeline_create(stage->inner, PS_SINK_APPEND, stage->inner_keys,
                                            stage->inner_columns, NULL);
    return list_length(stage->inner_states) <= PS_REGISTERS;
}

Pipeline *pipeline_create(PlanState *top, enum ps_sink_kind kind, List *keys, List *columns,
                          Threshold *threshold)
{
    Pipeline *pipeline = palloc(sizeof(Pipeline));
    ListCell *cell;

    *pipeline = (Pipeline){
        .top = top, .kind = kind, .keys = keys, .columns = columns, .threshold = threshold};
    if (!add_stages(pipeline, top) || !pipeline->leaves)
        return NULL;

    Assembly trial = {.resolver = {pipeline, linitial(pipeline->leaves), NULL},
                      .constants = constants_create(NULL)};
    if (!assemble(&trial))
        return NULL;
    foreach(cell, pipeline->stages)
        if (!complete_stage(lfirst(cell)))
            return NULL;
    return pipeline;
}

void pipeline_drop_leftovers(Pipeline *pipeline)
{
    ListCell *cell;

    foreach(cell, pipeline->leaves) {
        Leaf *leaf = lfirst(cell);

        scan_restrict(leaf->scan, NULL);
        if (leaf->leftovers)
            leftovers_free(leaf->leftovers);
        leaf->leftovers = NULL;
    }
    foreach(cell, pipeline->stages)
        if (((Stage *)lfirst(cell))->inner_pipeline)
            pipeline_drop_leftovers(((Stage *)lfirst(cell))->inner_pipeline);
}

void pipeline_rescan_inner_sides(Pipeline *pipeline, Bitmapset *changed_params)
{
    ListCell *cell;

    foreach(cell, pipeline->stages) {
        Stage *stage = lfirst(cell);

        if (stage->inner_pipeline) {
            pipeline_drop_leftovers(stage->inner_pipeline);
            pipeline_rescan_inner_sides(stage->inner_pipeline, changed_params);
        }
        if (changed_params)
            UpdateChangedParamSet(stage->inner, changed_params);
        ExecReScan(stage->inner);
    }
}

bool pipeline_start_leftovers(Pipeline *pipeline)
{
    bool any = false;
    ListCell *cell;

    foreach(cell, pipeline->leaves) {
        Leaf *leaf = lfirst(cell);

        scan_restrict(leaf->scan, leaf->leftovers);
        any |= !leaf->leftovers || leftovers_exist(leaf->leftovers);
    }
    if (any)
        pipeline_rescan_inner_sides(pipeline, NULL);
    return any;
}
