#include "pg/aggregate.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/serial.h"

/* How many times the squares around a group's first value may exceed those around its mean. */
#define MAX_CANCELLATION 1e4

typedef enum StateForm {
    STATE_COUNT,       /* bigint */
    STATE_SUM,         /* bigint, or NULL */
    STATE_COUNT_SUM,   /* bigint[] */
    STATE_INT128,      /* serialized */
    STATE_NUMERIC,     /* serialized */
    STATE_FLOAT_SUM,   /* the argument's type, or NULL */
    STATE_FLOAT_STATS, /* float8[] */
    STATE_EXTREME,     /* the argument's type, or NULL */
} StateForm;

/* By transition function, which decides the state: sum, avg and variance share them. */
static const struct {
    Oid transition;
    StateForm form;
    bool squares;
} transitions[] = {
    {F_INT8INC, STATE_COUNT, false},
    {F_INT8INC_ANY, STATE_COUNT, false},
    {F_INT2_SUM, STATE_SUM, false},
    {F_INT4_SUM, STATE_SUM, false},
    {F_INT2_AVG_ACCUM, STATE_COUNT_SUM, false},
    {F_INT4_AVG_ACCUM, STATE_COUNT_SUM, false},
    {F_INT8_AVG_ACCUM, STATE_INT128, false},
    {F_INT2_ACCUM, STATE_INT128, true},
    {F_INT4_ACCUM, STATE_INT128, true},
    {F_INT8_ACCUM, STATE_NUMERIC, true},
    {F_NUMERIC_AVG_ACCUM, STATE_NUMERIC, false},
    {F_NUMERIC_ACCUM, STATE_NUMERIC, true},
    {F_FLOAT4PL, STATE_FLOAT_SUM, false},
    {F_FLOAT8PL, STATE_FLOAT_SUM, false},
    {F_FLOAT4_ACCUM, STATE_FLOAT_STATS, false},
    {F_FLOAT8_ACCUM, STATE_FLOAT_STATS, false},
};

/* Where a sum's words are. With no fixed scale it is a PS_SUM_DECIMAL. */
typedef struct SumWords {
    int word; /* -1 if there is none */
    int scale;
} SumWords;

struct Aggregate {
    StateForm form;
    int length; /* of the argument's type */
    int count;  /* word numbers, as are the next */
    SumWords sum;
    SumWords squares;
    Operand key; /* of an extreme */
    bool is_greatest;
    bool is_sum;
};

static bool look_up(const Aggref *call, Oid *transition, Oid *sort_operator)
{
    if (call->aggfnoid >= FirstGenbkiObjectId || call->aggkind != AGGKIND_NORMAL)
        return false;

    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
    *transition = ((Form_pg_aggregate)GETSTRUCT(row))->aggtransfn;
    *sort_operator = ((Form_pg_aggregate)GETSTRUCT(row))->aggsortop;
    ReleaseSysCache(row);
    return true;
}

bool aggregate_ignores_duplicates(const Aggref *call)
{
    Oid transition;
    Oid sort_operator;

    return call->aggdistinct ||
           (look_up(call, &transition, &sort_operator) && OidIsValid(sort_operator));
}

/* CASE WHEN condition THEN value END: NULLs are what accumulators skip. */
static Expr *only_if(Expr *condition, Expr *value)
{
    if (!condition)
        return value;

    CaseExpr *choice = makeNode(CaseExpr);
    CaseWhen *branch = makeNode(CaseWhen);

    branch->expr = condition;
    branch->result = value;
    choice->casetype = exprType((Node *)value);
    choice->casecollid = exprCollation((Node *)value);
    choice->args = list_make1(branch);
    choice->defresult = (Expr *)makeNullConst(choice->casetype, -1, choice->casecollid);
    return (Expr *)choice;
}

/* Only an argument's nullness matters to count(), and that is known for any column. */
static void add_count(Aggregate *aggregate, Sink *sink, Expr *argument, Expr *filter)
{
    Expr *counted = (Expr *)makeBoolConst(true, false);

    if (argument) {
        NullTest *test = makeNode(NullTest);

        test->arg = argument;
        test->nulltesttype = IS_NOT_NULL;
        counted = only_if((Expr *)test, counted);
    }
    aggregate->count = sink_add_accumulator(
        sink, PS_COUNT, (Operand){.expression = only_if(filter, counted), PS_INT});
}

static void add_exact_sums(Aggregate *aggregate, Sink *sink, Expr *argument, bool squares)
{
    bool is_numeric = getBaseType(exprType((Node *)argument)) == NUMERICOID;
    int scale = is_numeric ? operand_fixed_scale(argument) : 0;
    Operand value = {.expression = argument, is_numeric ? PS_DECIMAL : PS_INT, {PS_OP_NONE}, 64};
    Operand square = {.expression = argument,
                      value.value_class,
                      {is_numeric ? PS_OP_MUL_DECIMAL : PS_OP_MUL_INT},
                      64};
    enum ps_accumulator_kind kind = scale < 0 ? PS_SUM_DECIMAL : PS_SUM_INT;

    if (is_numeric && scale >= 0) {
        value.steps[1] = square.steps[1] = PS_OP_MANTISSA;
        value.imm = scale;
        square.imm = 2 * scale;
    }
    aggregate->count = sink_add_accumulator(sink, PS_COUNT, value);
    aggregate->sum = (SumWords){sink_add_accumulator(sink, kind, value), scale};
    if (squares)
        aggregate->squares = (SumWords){sink_add_accumulator(sink, kind, square), 2 * scale};
}

/* avg() ignores the spread in its state, but may share that state with a variance. */
static bool needs_spread(const Aggref *call, const List *siblings)
{
    ListCell *cell;

    foreach(cell, siblings) {
        const Aggref *other = lfirst(cell);

        if (IsA(other, Aggref) && other->aggtransno == call->aggtransno &&
            other->aggfnoid != F_AVG_FLOAT4 && other->aggfnoid != F_AVG_FLOAT8)
            return true;
    }
    return false;
}

static void add_float_sums(Aggregate *aggregate, Sink *sink, Expr *argument, bool spread)
{
    Operand value = {.expression = argument, PS_FLOAT, {PS_OP_SUMMABLE}, 8 * aggregate->length};

    aggregate->count = sink_add_accumulator(sink, PS_COUNT, value);
    aggregate->sum.word = sink_add_accumulator(sink, PS_SUM_FLOAT, value);
    if (spread)
        aggregate->squares.word = sink_add_accumulator(sink, PS_SPREAD, value);
}

/* min, max, bool_and and bool_or. A string's key is not enough to rebuild it. */
static bool add_extreme(Aggregate *aggregate, Sink *sink, Expr *argument, Oid sort_operator)
{
    if (!operand_for_order(&aggregate->key, argument, sort_operator, &aggregate->is_greatest) ||
        aggregate->key.value_class == PS_BYTES)
        return false;
    aggregate->form = STATE_EXTREME;
    aggregate->count = sink_add_accumulator(sink, PS_COUNT, aggregate->key);
    aggregate->sum.word =
        sink_add_accumulator(sink, aggregate->is_greatest ? PS_GREATEST : PS_LEAST, aggregate->key);
    return true;
}

Aggregate *aggregate_create(Sink *sink, const Aggref *call, const List *siblings)
{
    Aggregate *aggregate = palloc0(sizeof(Aggregate));
    Expr *argument = call->args ? linitial_node(TargetEntry, call->args)->expr : NULL;
    Oid transition;
    Oid sort_operator;

    if (call->aggdistinct || call->aggorder || list_length(call->args) > 1 ||
        !look_up(call, &transition, &sort_operator))
        return NULL;
    aggregate->length = argument ? get_typlen(exprType((Node *)argument)) : 0;
    aggregate->squares.word = -1;
    aggregate->is_sum = call->aggfnoid == F_SUM_INT2 || call->aggfnoid == F_SUM_INT4 ||
                        call->aggfnoid == F_SUM_INT8 || call->aggfnoid == F_SUM_NUMERIC;
    if (OidIsValid(sort_operator))
        return add_extreme(aggregate, sink, only_if(call->aggfilter, argument), sort_operator)
                   ? aggregate
                   : NULL;

    for (size_t i = 0; i < lengthof(transitions); i++) {
        if (transitions[i].transition != transition)
            continue;
        aggregate->form = transitions[i].form;
        if (aggregate->form == STATE_COUNT)
            add_count(aggregate, sink, argument, call->aggfilter);
        else if (aggregate->form == STATE_FLOAT_SUM || aggregate->form == STATE_FLOAT_STATS)
            add_float_sums(aggregate, sink, only_if(call->aggfilter, argument),
                           aggregate->form == STATE_FLOAT_STATS && needs_spread(call, siblings));
        else
            add_exact_sums(aggregate, sink, only_if(call->aggfilter, argument),
                           transitions[i].squares);
        return aggregate;
    }
    return NULL;
}

static ExactSum exact_sum(const uint64 *words, SumWords where)
{
    words += where.word;
    if (where.scale < 0)
        return (ExactSum){words, 4, PS_MAX_SCALE, (int)words[4]};
    return (ExactSum){words, 2, where.scale, where.scale};
}

static double as_double(uint64 bits)
{
    return DatumGetFloat8(UInt64GetDatum(bits));
}

static double spread_of(const Aggregate *aggregate, const uint64 *words)
{
    double count = (double)words[aggregate->count];

    if (aggregate->squares.word < 0 || count == 0)
        return 0;

    double distances = as_double(words[aggregate->squares.word]);
    return Max(as_double(words[aggregate->squares.word + 1]) - distances * (distances / count), 0);
}

bool aggregate_is_precise(const Aggregate *aggregate, const uint64 *words)
{
    return aggregate->form != STATE_FLOAT_STATS || aggregate->squares.word < 0 ||
           as_double(words[aggregate->squares.word + 1]) <=
               MAX_CANCELLATION * spread_of(aggregate, words);
}

static Datum float_statistics(const Aggregate *aggregate, const uint64 *words)
{
    Datum elements[] = {Float8GetDatum((double)words[aggregate->count]),
                        UInt64GetDatum(words[aggregate->sum.word]),
                        Float8GetDatum(spread_of(aggregate, words))};
    return PointerGetDatum(construct_array(elements, 3, FLOAT8OID, 8, true, TYPALIGN_DOUBLE));
}

static Datum extreme(const Aggregate *aggregate, uint64 word)
{
    int64 key = (int64)word ^ (aggregate->is_greatest ? PG_INT64_MIN : PG_INT64_MAX);
    int32 scale = aggregate->key.imm;

    if (aggregate->key.steps[0] == PS_OP_FLOAT_KEY) {
        key = PS_FLOAT_KEY(key);
    } else if (aggregate->key.steps[0] == PS_OP_DECIMAL_KEY) {
        scale = (int32)(key & (PS_KEY_SCALES - 1));
        key = (key - scale) / PS_KEY_SCALES;
        for (int i = scale; i < PS_KEY_SCALE; i++)
            key /= 10;
    }
    return value_from_word(aggregate->key.value_class, key, scale, aggregate->length);
}

Datum aggregate_state(const Aggregate *aggregate, const uint64 *words, bool *is_null)
{
    int64 count = (int64)words[aggregate->count];
    const uint64 *sum = words + aggregate->sum.word;
    StateForm form = aggregate->form;

    *is_null =
        count == 0 && form != STATE_COUNT && form != STATE_COUNT_SUM && form != STATE_FLOAT_STATS;
    if (*is_null || form == STATE_COUNT)
        return Int64GetDatum(count);

    if (form == STATE_SUM || form == STATE_COUNT_SUM) {
        Datum elements[] = {Int64GetDatum(count), UInt64GetDatum(sum[0] + (sum[1] << 32))};

        return form == STATE_SUM ? elements[1]
                                 : PointerGetDatum(construct_array(elements, 2, INT8OID, 8, true,
                                                                   TYPALIGN_DOUBLE));
    }
    if (form == STATE_FLOAT_SUM)
        return value_from_word(PS_FLOAT, (int64)*sum, 0, aggregate->length);
    if (form == STATE_FLOAT_STATS)
        return float_statistics(aggregate, words);
    if (form == STATE_EXTREME)
        return extreme(aggregate, *sum);

    ExactSum sums[2] = {exact_sum(words, aggregate->sum)};
    if (aggregate->squares.word >= 0)
        sums[1] = exact_sum(words, aggregate->squares);
    return serial_state(count, sums, aggregate->squares.word >= 0 ? 2 : 1, form == STATE_NUMERIC);
}

int aggregate_rank_scale(const Aggregate *aggregate)
{
    return aggregate->form == STATE_COUNT ? 0 : aggregate->is_sum ? aggregate->sum.scale : -1;
}

bool aggregate_rank(const Aggregate *aggregate, const uint64 *words, int64 *rank)
{
    const uint64 *sum = words + aggregate->sum.word;

    *rank = (int64)words[aggregate->count];
    if (aggregate->form == STATE_COUNT)
        return true;
    if (*rank == 0 || aggregate_rank_scale(aggregate) < 0)
        return false;

    int128 total = sum[0] + (int128)(int64)sum[1] * (INT64CONST(1) << 32);
    *rank = (int64)Max(Min(total, PG_INT64_MAX), PG_INT64_MIN);
    return true;
}
