/*
 * penstock.why(): plans a statement, and says for each table and clause whether it is offloaded.
 *
 * A hook notes what could be offloaded while the planner looks at each table. The finished plan
 * then says what is. Like EXPLAIN, it runs only what the planner runs, and needs the same
 * privileges.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg/compat.h"
#include "pg/compile.h"
#include "pg/module.h"
#include "pg/planner.h"
#include "pg/settings.h"
#include "pg/shared.h"

/* Fewer pages than this in need of a VACUUM are not worth a remark. */
#define NOTABLE_PERCENT 5

typedef struct Advice {
    const char *reason;
    const char *remedy;
} Advice;

typedef struct ClauseNote {
    const char *text;
    Advice refusal;
} ClauseNote;

typedef struct TableNote {
    Oid table;
    const Alias *identity; /* the one pointer that the plan's copy of a range table entry keeps */
    Advice refusal;
    List *clauses;
    bool has_device_clause;
    const char *stock_scan; /* the kind of scan that the plan has instead */
    bool offloaded;
} TableNote;

typedef struct Inquiry {
    MemoryContext memory;
    List *tables;
    PlannedStmt *statement;
    bool has_combined_node; /* one of ours that reads tables without a scan node for each */
} Inquiry;

static Inquiry *current_inquiry;
static set_rel_pathlist_hook_type next_pathlist_hook;

static Advice table_refusal(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
    if (entry->relkind == RELKIND_FOREIGN_TABLE || entry->relkind == RELKIND_SEQUENCE)
        return (Advice){"it is not a heap table", NULL};
    if (penstock_settings.mode == MODE_OFF)
        return (Advice){"penstock.mode is off", "SET penstock.mode = auto"};
    return (Advice){planner_table_refusal(root, rel, entry), NULL};
}

/* Where createplan.c puts a clause: by security level, which a cheap leakproof one may ignore. */
static Index evaluation_level(const RestrictInfo *restriction)
{
    return restriction->leakproof && restriction->eval_cost.per_tuple < 10 * cpu_operator_cost
               ? 0
               : restriction->security_level;
}

static bool evaluated_before(const RestrictInfo *a, const RestrictInfo *b)
{
    if (evaluation_level(a) != evaluation_level(b))
        return evaluation_level(a) < evaluation_level(b);
    return a->eval_cost.per_tuple < b->eval_cost.per_tuple;
}

static List *in_order_of_evaluation(List *restrictions)
{
    List *ordered = NIL;
    ListCell *cell;

    foreach(cell, restrictions) {
        int place = list_length(ordered);

        while (place > 0 && evaluated_before(lfirst(cell), list_nth(ordered, place - 1)))
            place--;
        if (!lfirst_node(RestrictInfo, cell)->pseudoconstant)
            ordered = list_insert_nth(ordered, place, lfirst(cell));
    }
    return ordered;
}

static bool comes_from_elsewhere(const Node *node, const RelOptInfo *rel)
{
    while (IsA(node, FieldSelect))
        node = (Node *)((const FieldSelect *)node)->arg;
    return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
           (IsA(node, Param) && ((const Param *)node)->paramkind != PARAM_EXTERN) ||
           (IsA(node, Var) && ((const Var *)node)->varno != (int)rel->relid);
}

/* The table becomes entry 1. Outside a plan, other values have no names, and become entry 2. */
static Node *renumbered(Node *node, void *rel)
{
    if (!node)
        return NULL;
    if (comes_from_elsewhere(node, rel))
        return (Node *)makeVar(2, 1, exprType(node), -1, InvalidOid, 0);
    if (IsA(node, PlaceHolderVar))
        return renumbered((Node *)((PlaceHolderVar *)node)->phexpr, rel);
    if (IsA(node, Var))
        return (Node *)makeVar(1, ((Var *)node)->varattno, exprType(node), -1, InvalidOid, 0);
    return expression_tree_mutator(node, renumbered, rel);
}

static const char *clause_text(Expr *clause, RelOptInfo *rel, const RangeTblEntry *entry)
{
    PlannedStmt *names = makeNode(PlannedStmt);
    RangeTblEntry *outside = makeNode(RangeTblEntry);

    outside->rtekind = RTE_RESULT;
    outside->eref = makeAlias("outside", list_make1(makeString("...")));
    names->rtable = list_make2(copyObject(unconstify(RangeTblEntry *, entry)), outside);
    return deparse_expression(renumbered((Node *)clause, rel),
                              deparse_context_for_plan_tree(names, list_make2(NULL, NULL)), false,
                              false);
}

static Advice clause_refusal(RestrictInfo *restriction, bool after_volatile)
{
    const char *refusal = compile_refusal(restriction->clause);

    if (refusal && strstr(refusal, "does not order by bytes"))
        return (Advice){refusal, "add COLLATE \"C\", if that order will do"};
    if (refusal)
        return (Advice){refusal, NULL};
    if (after_volatile)
        return (Advice){"a volatile clause comes before it", NULL};
    return (Advice){"it is not leakproof, and a policy or security barrier stays in PostgreSQL",
                    NULL};
}

static void note_clauses(TableNote *note, RelOptInfo *rel, const RangeTblEntry *entry)
{
    List *restrictions = in_order_of_evaluation(rel->baserestrictinfo);
    List *on_device = planner_device_clauses(restrictions);
    bool after_volatile = false;
    ListCell *cell;

    foreach(cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);
        ClauseNote *clause = palloc0(sizeof(ClauseNote));

        clause->text = clause_text(restriction->clause, rel, entry);
        if (!list_member_ptr(on_device, restriction))
            clause->refusal = clause_refusal(restriction, after_volatile);
        after_volatile |= contain_volatile_functions((Node *)restriction);
        note->clauses = lappend(note->clauses, clause);
    }
    note->has_device_clause = on_device != NIL;
}

static void note_table(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
    if (next_pathlist_hook)
        next_pathlist_hook(root, rel, relid, entry);
    if (entry->rtekind != RTE_RELATION || entry->inh || IS_DUMMY_REL(rel))
        return;

    MemoryContext caller = MemoryContextSwitchTo(current_inquiry->memory);
    TableNote *note = palloc0(sizeof(TableNote));

    note->table = entry->relid;
    note->identity = entry->eref;
    note->refusal = table_refusal(root, rel, entry);
    note_clauses(note, rel, entry);
    current_inquiry->tables = lcons(note, current_inquiry->tables);
    MemoryContextSwitchTo(caller);
}

static void plan_with_notes(Inquiry *inquiry, Query *query, const char *source)
{
    if (current_inquiry)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("penstock.why() cannot be called while it plans another statement"));
    current_inquiry = inquiry;
    next_pathlist_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = note_table;
    PG_TRY();
    inquiry->statement = pg_plan_query(query, source, CURSOR_OPT_PARALLEL_OK, NULL);
    PG_FINALLY();
    current_inquiry = NULL;
    set_rel_pathlist_hook = next_pathlist_hook;
    PG_END_TRY();
}

/* The latest note, since planning may have run other queries and freed their memory. */
static TableNote *note_for(const Inquiry *inquiry, int index)
{
    const RangeTblEntry *entry = rt_fetch(index, inquiry->statement->rtable);
    ListCell *cell;

    foreach(cell, inquiry->tables) {
        TableNote *note = lfirst(cell);

        if (note->identity == entry->eref && note->table == entry->relid)
            return note;
    }
    return NULL;
}

static const char *stock_scan_name(const Plan *plan)
{
    switch (nodeTag(plan)) {
    case T_SeqScan:
    case T_SampleScan:
        return "a sequential scan";
    case T_IndexScan:
    case T_IndexOnlyScan:
    case T_BitmapHeapScan:
        return "an index scan";
    case T_TidScan:
    case T_TidRangeScan:
    case T_ForeignScan:
    case T_CustomScan:
        return "another kind of scan";
    default:
        return NULL;
    }
}

static List *children_of(Plan *plan)
{
    switch (nodeTag(plan)) {
    case T_Append:
        return ((Append *)plan)->appendplans;
    case T_MergeAppend:
        return ((MergeAppend *)plan)->mergeplans;
    case T_SubqueryScan:
        return list_make1(((SubqueryScan *)plan)->subplan);
    case T_CustomScan:
        return lappend(list_copy(((CustomScan *)plan)->custom_plans), plan->lefttree);
    default:
        return list_make2(plan->lefttree, plan->righttree);
    }
}

static void note_scans(Inquiry *inquiry, List *plans)
{
    ListCell *cell;

    check_stack_depth();
    foreach(cell, plans) {
        Plan *plan = lfirst(cell);

        if (!plan)
            continue;

        bool ours = IsA(plan, CustomScan) &&
                    strncmp(((CustomScan *)plan)->methods->CustomName, "Penstock", 8) == 0;
        Index index = stock_scan_name(plan) ? ((Scan *)plan)->scanrelid : 0;
        TableNote *note = index ? note_for(inquiry, (int)index) : NULL;

        if (note && ours)
            note->offloaded = true;
        else if (note)
            note->stock_scan = stock_scan_name(plan);
        inquiry->has_combined_node |= ours && !index;
        note_scans(inquiry, children_of(plan));
    }
}

static Advice why_not_chosen(const TableNote *note)
{
    const char *force = "SET penstock.mode = force to compare";

    if (note->refusal.reason)
        return note->refusal;
    if (penstock_settings.device == DEVICE_AUTO && shared_engine_state() > ENGINE_RUNNING)
        return (Advice){"the engine is not running", "see penstock.engine and the server's log"};
    if (!enable_seqscan)
        return (Advice){"enable_seqscan is off", "SET enable_seqscan = on"};
    if (!note->has_device_clause)
        return (Advice){"it has no clause that can be offloaded", NULL};
    return (Advice){psprintf("%s is estimated to be cheaper", note->stock_scan), force};
}

static const char *table_name(Oid table)
{
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table)));
}

/* What makes an offloaded scan copy pages from shared buffers, instead of reading the files. */
static Advice why_slow(Oid oid)
{
    if (get_rel_persistence(oid) != RELPERSISTENCE_PERMANENT)
        return (Advice){"pages of temporary and unlogged tables are copied", NULL};
    if (IsolationIsSerializable())
        return (Advice){"under SERIALIZABLE, pages are copied",
                        "use REPEATABLE READ, if it will do"};
    if (compat_snapshots_expire())
        return (Advice){"with old_snapshot_threshold set, pages are copied", "set it to -1"};

    Relation table = table_open(oid, NoLock);
    BlockNumber all_visible;

    visibilitymap_count(table, &all_visible, NULL);

    double blocks = RelationGetNumberOfBlocks(table);
    double percent = 100 * (blocks - all_visible) / Max(blocks, 1);

    table_close(table, NoLock);
    if (percent < NOTABLE_PERCENT)
        return (Advice){NULL, NULL};
    return (Advice){psprintf("%.0f%% of pages are not all-visible", percent),
                    psprintf("run VACUUM %s", table_name(oid))};
}

static void put_row(const ReturnSetInfo *result, Oid table, const char *clause, bool offloaded,
                    Advice advice)
{
    const char *texts[] = {table_name(table), clause, "", advice.reason, advice.remedy};
    Datum values[lengthof(texts)];
    bool nulls[lengthof(texts)];

    for (size_t i = 0; i < lengthof(texts); i++) {
        nulls[i] = !texts[i];
        values[i] = nulls[i] ? 0 : CStringGetTextDatum(texts[i]);
    }
    values[2] = BoolGetDatum(offloaded);
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void report_table(const ReturnSetInfo *result, const TableNote *note, bool offloaded)
{
    ListCell *cell;

    put_row(result, note->table, NULL, offloaded,
            offloaded ? why_slow(note->table) : why_not_chosen(note));
    foreach(cell, note->clauses) {
        const ClauseNote *clause = lfirst(cell);
        Advice advice = clause->refusal;

        if (!advice.reason && !offloaded)
            advice.reason = "its table is not offloaded";
        put_row(result, note->table, clause->text, !advice.reason, advice);
    }
}

static void report_query(const ReturnSetInfo *result, Query *query, const char *source)
{
    Inquiry inquiry = {.memory = CurrentMemoryContext};

    plan_with_notes(&inquiry, query, source);
    compat_check_privileges(inquiry.statement);
    note_scans(&inquiry, list_make1(inquiry.statement->planTree));
    note_scans(&inquiry, inquiry.statement->subplans);

    for (int i = 1; i <= list_length(inquiry.statement->rtable); i++) {
        const TableNote *note = note_for(&inquiry, i);

        if (note && (note->offloaded || note->stock_scan))
            report_table(result, note, note->offloaded);
        else if (note && inquiry.has_combined_node && !note->refusal.reason)
            report_table(result, note, true);
    }
}

static RawStmt *parse_statement(const char *source)
{
    List *statements = pg_parse_query(source);

    if (list_length(statements) != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("penstock.why() takes one statement, not %d", list_length(statements)));

    RawStmt *raw = linitial(statements);
    if (IsA(raw->stmt, ExplainStmt))
        raw->stmt = ((ExplainStmt *)raw->stmt)->query;
    if (IsA(raw->stmt, CreateTableAsStmt))
        raw->stmt = ((CreateTableAsStmt *)raw->stmt)->query;
    if (IsA(raw->stmt, DeclareCursorStmt))
        raw->stmt = ((DeclareCursorStmt *)raw->stmt)->query;
    if (IsA(raw->stmt, CopyStmt) && ((CopyStmt *)raw->stmt)->query)
        raw->stmt = ((CopyStmt *)raw->stmt)->query;
    return raw;
}

/* A position in an error is one in the argument, not in the statement that called the function. */
static void point_into_argument(void *source)
{
    int position = geterrposition();

    if (position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(source);
    }
}

PG_FUNCTION_INFO_V1(penstock_why);

Datum penstock_why(PG_FUNCTION_ARGS)
{
    char *source = text_to_cstring(PG_GETARG_TEXT_PP(0));
    ErrorContextCallback context = {error_context_stack, point_into_argument, source};
    Oid *parameter_types = NULL;
    int parameter_count = 0;
    ListCell *cell;

    module_check();
    InitMaterializedSRF(fcinfo, 0);
    error_context_stack = &context;

    List *queries = pg_analyze_and_rewrite_varparams(parse_statement(source), source,
                                                     &parameter_types, &parameter_count, NULL);
    foreach(cell, queries) {
        if (lfirst_node(Query, cell)->commandType == CMD_UTILITY)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("penstock.why() takes a SELECT, INSERT, UPDATE, DELETE or MERGE"));
        report_query((ReturnSetInfo *)fcinfo->resultinfo, lfirst(cell), source);
    }
    error_context_stack = context.previous;
    return (Datum)0;
}
