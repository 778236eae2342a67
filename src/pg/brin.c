#include "pg/brin.h"

#include <math.h>

#include "access/brin.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/compat.h"

/* Each member of an IN list takes a pass over the index. */
#define MAX_LIST_MEMBERS 32

typedef struct IndexColumn {
    Oid index;
    AttrNumber position;
    AttrNumber table_column;
    Oid family;
    Oid collation;
    int pages_per_range;
} IndexColumn;

/* `column operator operand`, or a NULL test if there is no operator. */
typedef struct Condition {
    const IndexColumn *column;
    Oid opno;
    Expr *operand;
    bool any; /* the operand is an array */
    int null_flags;
} Condition;

struct BrinFilter {
    Relation table;
    Snapshot snapshot;
    List *clauses;
    const Constants *constants;
    List *columns;
    MemoryContext memory; /* of one restart */
    BlockNumber block_count;
    uint8 *blocks; /* a bit for each that may match; NULL means all */
};

/* The planner's rules, except that partial indexes are never used. */
static bool index_is_usable(Relation index)
{
    HeapTuple row = index->rd_indextuple;

    return index->rd_index->indisvalid && !ReindexIsProcessingIndex(RelationGetRelid(index)) &&
           !RelationGetIndexPredicate(index) &&
           (!index->rd_index->indcheckxmin ||
            TransactionIdPrecedes(HeapTupleHeaderGetXmin(row->t_data), TransactionXmin));
}

static List *append_index_columns(List *columns, Oid oid)
{
    Relation index = index_open(oid, AccessShareLock);

    if (index->rd_rel->relam == BRIN_AM_OID && index_is_usable(index)) {
        for (int i = 0; i < index->rd_index->indnkeyatts; i++) {
            IndexColumn *column = palloc(sizeof(IndexColumn));

            *column = (IndexColumn){.index = oid,
                                    .position = (AttrNumber)(i + 1),
                                    .table_column = index->rd_index->indkey.values[i],
                                    .family = index->rd_opfamily[i],
                                    .collation = index->rd_indcollation[i],
                                    .pages_per_range = (int)BrinGetPagesPerRange(index)};
            columns = lappend(columns, column);
        }
    }
    index_close(index, NoLock);
    return columns;
}

static List *indexed_columns(Relation table)
{
    List *columns = NIL;
    ListCell *cell;

    if (enable_bitmapscan)
        foreach(cell, RelationGetIndexList(table))
            columns = append_index_columns(columns, lfirst_oid(cell));
    return columns;
}

static bool is_column(Expr *expression, const IndexColumn *column)
{
    while (IsA(expression, RelabelType))
        expression = ((RelabelType *)expression)->arg;
    return IsA(expression, Var) && column->table_column > 0 &&
           ((Var *)expression)->varattno == column->table_column;
}

static bool match_operator(Condition *condition, Oid opno, Oid collation, Expr *left, Expr *right)
{
    const IndexColumn *column = condition->column;

    condition->opno = opno;
    condition->operand = right;
    return is_column(left, column) && !contain_var_clause((Node *)right) && OidIsValid(opno) &&
           op_in_opfamily(opno, column->family) && op_strict(opno) &&
           (!OidIsValid(column->collation) || column->collation == collation);
}

static bool match_column(Condition *condition, Expr *clause, const IndexColumn *column)
{
    *condition = (Condition){.column = column, .any = IsA(clause, ScalarArrayOpExpr)};

    if (IsA(clause, NullTest)) {
        const NullTest *test = (NullTest *)clause;

        condition->null_flags =
            SK_ISNULL | (test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL);
        return !test->argisrow && is_column(test->arg, column);
    }
    if (condition->any) {
        const ScalarArrayOpExpr *call = (ScalarArrayOpExpr *)clause;

        return call->useOr && match_operator(condition, call->opno, call->inputcollid,
                                             linitial(call->args), lsecond(call->args));
    }
    if (!is_opclause(clause) || list_length(((OpExpr *)clause)->args) != 2)
        return false;

    const OpExpr *call = (OpExpr *)clause;
    return match_operator(condition, call->opno, call->inputcollid, linitial(call->args),
                          lsecond(call->args)) ||
           match_operator(condition, get_commutator(call->opno), call->inputcollid,
                          lsecond(call->args), linitial(call->args));
}

static bool can_skip(Expr *clause, List *columns)
{
    Condition condition;
    ListCell *cell;

    check_stack_depth();
    if (is_andclause(clause) || is_orclause(clause)) {
        bool needs_all = is_orclause(clause);

        foreach(cell, ((BoolExpr *)clause)->args)
            if (can_skip(lfirst(cell), columns) != needs_all)
                return !needs_all;
        return needs_all;
    }
    foreach(cell, columns)
        if (match_column(&condition, clause, lfirst(cell)))
            return true;
    return false;
}

BrinFilter *brin_filter_create(Relation table, Snapshot snapshot, List *clauses,
                               const Constants *constants)
{
    List *columns = clauses ? indexed_columns(table) : NIL;

    if (!columns || !can_skip(make_andclause(clauses), columns))
        return NULL;

    BrinFilter *filter = palloc(sizeof(BrinFilter));
    *filter = (BrinFilter){.table = table,
                           .snapshot = snapshot,
                           .clauses = clauses,
                           .constants = constants,
                           .columns = columns,
                           .memory = AllocSetContextCreate(CurrentMemoryContext, "penstock BRIN",
                                                           ALLOCSET_DEFAULT_SIZES)};
    return filter;
}

static TIDBitmap *no_blocks(void)
{
    return tbm_create(work_mem * 1024L, NULL);
}

static void add_matches(TIDBitmap *blocks, const BrinFilter *filter, const Condition *condition,
                        Datum value)
{
    const IndexColumn *column = condition->column;
    int strategy = InvalidStrategy;
    Oid left_type;
    Oid right_type = InvalidOid;
    ScanKeyData key;

    if (!condition->null_flags)
        get_op_opfamily_properties(condition->opno, column->family, false, &strategy, &left_type,
                                   &right_type);
    ScanKeyEntryInitialize(&key, condition->null_flags, column->position, (StrategyNumber)strategy,
                           right_type, column->collation, get_opcode(condition->opno), value);

    Relation index = index_open(column->index, NoLock);
    IndexScanDesc scan = compat_begin_bitmap_scan(index, filter->snapshot, 1);

    index_rescan(scan, &key, 1, NULL, 0);
    index_getbitmap(scan, blocks);
    index_endscan(scan);
    index_close(index, NoLock);
}

static TIDBitmap *blocks_of_list(const BrinFilter *filter, const Condition *condition,
                                 ArrayType *list)
{
    if (ArrayGetNItems(ARR_NDIM(list), ARR_DIMS(list)) > MAX_LIST_MEMBERS)
        return NULL;

    TIDBitmap *blocks = no_blocks();
    ArrayIterator iterator = array_create_iterator(list, 0, NULL);
    Datum member;
    bool is_null;

    while (array_iterate(iterator, &member, &is_null))
        if (!is_null)
            add_matches(blocks, filter, condition, member);
    return blocks;
}

/* Here and below, NULL stands for all blocks. */
static TIDBitmap *blocks_of_condition(const BrinFilter *filter, const Condition *condition)
{
    const Expr *operand = condition->operand;
    const Const *value = NULL;

    if (operand) {
        if (IsA(operand, Const))
            value = (const Const *)operand;
        else if (IsA(operand, Param))
            value = constants_value(filter->constants, (const Param *)operand);
        if (!value)
            return NULL;
        if (value->constisnull)
            return no_blocks();
        if (condition->any)
            return blocks_of_list(filter, condition, DatumGetArrayTypeP(value->constvalue));
    }

    TIDBitmap *blocks = no_blocks();
    add_matches(blocks, filter, condition, value ? value->constvalue : 0);
    return blocks;
}

static TIDBitmap *intersect(TIDBitmap *a, TIDBitmap *b)
{
    if (!a || !b)
        return a ? a : b;
    tbm_intersect(a, b);
    tbm_free(b);
    return a;
}

static TIDBitmap *unite(TIDBitmap *a, TIDBitmap *b)
{
    if (!a || !b)
        return NULL;
    tbm_union(a, b);
    tbm_free(b);
    return a;
}

static TIDBitmap *blocks_of_clause(const BrinFilter *filter, Expr *clause)
{
    TIDBitmap *blocks = NULL;
    Condition condition;
    ListCell *cell;

    if (!can_skip(clause, filter->columns))
        return NULL;
    if (is_orclause(clause)) {
        blocks = no_blocks();
        foreach(cell, ((BoolExpr *)clause)->args)
            blocks = unite(blocks, blocks_of_clause(filter, lfirst(cell)));
    } else if (is_andclause(clause)) {
        foreach(cell, ((BoolExpr *)clause)->args)
            blocks = intersect(blocks, blocks_of_clause(filter, lfirst(cell)));
    } else {
        foreach(cell, filter->columns)
            if (match_column(&condition, clause, lfirst(cell)))
                blocks = intersect(blocks, blocks_of_condition(filter, &condition));
    }
    return blocks;
}

void brin_filter_restart(BrinFilter *filter)
{
    filter->blocks = NULL;
    MemoryContextReset(filter->memory);

    MemoryContext caller = MemoryContextSwitchTo(filter->memory);

    /* Counted first, so that the indexes speak for at least these blocks. */
    filter->block_count = RelationGetNumberOfBlocks(filter->table);

    TIDBitmap *blocks = blocks_of_clause(filter, make_andclause(filter->clauses));
    if (blocks) {
        CompatBlockIterator *iterator = compat_iterate_blocks(blocks);
        uint8 *bits = palloc0(filter->block_count / 8 + 1);

        /* They come in order, and end with InvalidBlockNumber. */
        for (BlockNumber block; (block = compat_next_block(iterator)) < filter->block_count;)
            bits[block / 8] |= 1 << block % 8;
        filter->blocks = bits;
    }
    MemoryContextSwitchTo(caller);
}

bool brin_filter_may_match(const BrinFilter *filter, BlockNumber block)
{
    return !filter->blocks || block >= filter->block_count ||
           (filter->blocks[block / 8] >> block % 8 & 1);
}

static double column_correlation(Oid table, AttrNumber column)
{
    HeapTuple statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table),
                                           Int16GetDatum(column), BoolGetDatum(false));
    AttStatsSlot slot;
    double correlation = 0;

    if (!HeapTupleIsValid(statistics))
        return 0;
    if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_CORRELATION, InvalidOid,
                         ATTSTATSSLOT_NUMBERS)) {
        correlation = slot.nnumbers > 0 ? fabsf(slot.numbers[0]) : 0;
        free_attstatsslot(&slot);
    }
    ReleaseSysCache(statistics);
    return correlation;
}

/* The same model as PostgreSQL's for a BRIN index, so that the two paths compare fairly. */
static double column_fraction(PlannerInfo *root, RelOptInfo *rel, Oid table, IndexColumn *column,
                              List *restrictions)
{
    List *usable = NIL;
    ListCell *cell;

    foreach(cell, restrictions)
        if (can_skip(lfirst_node(RestrictInfo, cell)->clause, list_make1(column)))
            usable = lappend(usable, lfirst(cell));

    double correlation = usable ? column_correlation(table, column->table_column) : 0;
    if (correlation == 0)
        return 1;

    double ranges = Max(ceil((double)rel->pages / column->pages_per_range), 1);
    double matching = ceil(ranges * clauselist_selectivity(root, usable, 0, JOIN_INNER, NULL));
    return Max(matching, 1) / correlation / ranges;
}

double brin_fraction_read(PlannerInfo *root, RelOptInfo *rel, List *restrictions)
{
    Relation table = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
    double fraction = 1;
    ListCell *cell;

    foreach(cell, indexed_columns(table))
        fraction = fmin(fraction, column_fraction(root, rel, RelationGetRelid(table), lfirst(cell),
                                                  restrictions));
    table_close(table, NoLock);
    return fraction;
}
