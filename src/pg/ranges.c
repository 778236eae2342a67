#include "pg/ranges.h"

#include "datatype/timestamp.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/compiler.h"

typedef struct Range {
    const Var *column;
    int scale; /* -1 for integers */
    int128 low;
    int128 high;
} Range;

/* A constant, in the units of a column's integers: numerator / denominator. */
typedef struct Fraction {
    int128 numerator;
    int128 denominator;
} Fraction;

static const Const *known_value(const Node *node, const Constants *constants)
{
    const Const *value = IsA(node, Const) ? (const Const *)node
                         : IsA(node, Param) && constants
                             ? constants_value(constants, (const Param *)node)
                             : NULL;

    return value && !value->constisnull ? value : NULL;
}

static const Var *table_column(const Node *node)
{
    while (IsA(node, RelabelType))
        node = (const Node *)((const RelabelType *)node)->arg;
    if (!IsA(node, Var))
        return NULL;

    const Var *column = (const Var *)node;
    return !IS_JOINED(column) && column->varattno > 0 ? column : NULL;
}

/* An integer column that is cast to numeric. */
static const Var *widened_column(Node *node)
{
    return is_call_of((Expr *)node, PS_OP_INT_TO_DECIMAL)
               ? table_column(linitial(call_in((Expr *)node).arguments))
               : NULL;
}

/* A numeric of any width: only its whole units matter, and whether anything is left over. */
static bool numeric_in_units(Datum numeric, int scale, Fraction *fraction)
{
    const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, numeric));
    const char *digit = text + (*text == '-');
    int128 units = 0;

    if (!isdigit((unsigned char)*digit))
        return false;
    for (; isdigit((unsigned char)*digit); digit++)
        units = Min(units * 10 + (*digit - '0'), (int128)PG_UINT64_MAX);
    digit += *digit == '.';
    while (scale-- > 0)
        units = units * 10 + (*digit ? *digit++ - '0' : 0);
    units = 2 * units + (digit[strspn(digit, "0")] != '\0');
    *fraction = (Fraction){*text == '-' ? -units : units, 2};
    return true;
}

/* The column is argument `side` of the function. */
static bool in_column_units(const DeviceFunction *function, int side, Range *range, Datum datum,
                            int length, Fraction *fraction)
{
    if (function->prepare[!side])
        return false;
    if (function->opcode == PS_OP_CMP_INT) {
        bool date_as_timestamp = function->prepare[side] == PS_OP_DATE_TO_TIMESTAMP;
        int64 value = value_as_int(datum, length);

        *fraction = (Fraction){value, date_as_timestamp ? USECS_PER_DAY : 1};
        range->scale = -1;
        return date_as_timestamp ? !TIMESTAMP_NOT_FINITE(value) : !function->prepare[side];
    }
    range->scale = compile_fixed_scale(range->column);
    return function->opcode == PS_OP_CMP_NUMERIC && !function->prepare[side] &&
           (range->scale >= 0 || device_class(range->column->vartype) == PS_INT) &&
           numeric_in_units(datum, Max(range->scale, 0), fraction);
}

/* The integers that stand in one of the `outcomes` to a fraction. */
static void set_bounds(Range *range, int outcomes, Fraction fraction)
{
    int128 remainder = fraction.numerator % fraction.denominator;
    int128 floor = fraction.numerator / fraction.denominator - (remainder < 0);
    int128 ceiling = floor + (remainder != 0);

    range->low = outcomes & PS_LT ? PG_INT64_MIN : outcomes & PS_EQ ? ceiling : floor + 1;
    range->high = outcomes & PS_GT ? PG_INT64_MAX : outcomes & PS_EQ ? floor : ceiling - 1;
}

static const DeviceFunction *comparison_of(Oid operator)
{
    const DeviceFunction *function = device_function(get_opcode(operator));

    return function && function->imm != PS_NE &&
                   (function->opcode == PS_OP_CMP_INT || function->opcode == PS_OP_CMP_NUMERIC)
               ? function
               : NULL;
}

/* The range that a clause is equivalent to. */
static bool comparison_range(const Node *clause, const Constants *constants, Range *range)
{
    const OpExpr *call = (const OpExpr *)clause;
    const DeviceFunction *function = IsA(clause, OpExpr) ? comparison_of(call->opno) : NULL;
    Fraction fraction;

    if (!function)
        return false;

    int side = known_value(linitial(call->args), constants) ? 1 : 0;
    const Const *value = known_value(list_nth(call->args, !side), constants);
    int outcomes = function->imm;

    range->column = table_column(list_nth(call->args, side));
    if (!range->column && function->opcode == PS_OP_CMP_NUMERIC)
        range->column = widened_column(list_nth(call->args, side));
    if (!range->column || !value ||
        !in_column_units(function, side, range, value->constvalue, value->constlen, &fraction))
        return false;
    if (side == 1 && outcomes != PS_EQ)
        outcomes ^= PS_LT | PS_GT;
    set_bounds(range, outcomes, fraction);
    return true;
}

bool ranges_of_comparison(const OpExpr *clause, int128 *low, int128 *high)
{
    Range range;

    if (!comparison_range((const Node *)clause, NULL, &range))
        return false;
    *low = range.low;
    *high = range.high;
    return true;
}

/* A range that an IN list lies within. */
static bool list_range(const Node *clause, const Constants *constants, Range *range)
{
    const ScalarArrayOpExpr *call = (const ScalarArrayOpExpr *)clause;
    const DeviceFunction *function =
        IsA(clause, ScalarArrayOpExpr) && call->useOr ? comparison_of(call->opno) : NULL;
    const Const *array = function ? known_value(lsecond(call->args), constants) : NULL;

    if (!array || function->imm != PS_EQ || function->opcode != PS_OP_CMP_INT ||
        function->prepare[0] || function->prepare[1] || !table_column(linitial(call->args)))
        return false;

    ArrayType *elements = DatumGetArrayTypeP(array->constvalue);
    ArrayIterator iterator = array_create_iterator(elements, 0, NULL);
    int length = get_typlen(ARR_ELEMTYPE(elements));
    Datum element;
    bool is_null;

    *range = (Range){table_column(linitial(call->args)), -1, PG_INT64_MAX, PG_INT64_MIN};
    while (array_iterate(iterator, &element, &is_null)) {
        if (!is_null) {
            range->low = Min(range->low, value_as_int(element, length));
            range->high = Max(range->high, value_as_int(element, length));
        }
    }
    return true;
}

void ranges_emit(Builder *builder, int64 low, int64 high, int scale, bool keep_nulls)
{
    builder_add_instruction(
        builder, (struct ps_instruction){.opcode = PS_OP_RANGE,
                                         .imm = builder_add_bounds(builder, low, high, scale),
                                         .count = keep_nulls});
}

static void compile_range(Builder *builder, const Range *range)
{
    int128 low = Max(range->low, PG_INT64_MIN);
    int128 high = Min(range->high, PG_INT64_MAX);

    builder_add_instruction(
        builder, (struct ps_instruction){.opcode = PS_OP_COLUMN,
                                         .imm = range->column->varattno - 1,
                                         .count = range->scale < 0 ? PS_INT : PS_DECIMAL});
    if (low > high)
        ranges_emit(builder, PG_INT64_MAX, PG_INT64_MIN, range->scale, false);
    else
        ranges_emit(builder, (int64)low, (int64)high, range->scale, false);
}

bool ranges_compile_clauses(Builder *builder, List *clauses, const Constants *constants)
{
    for (int i = 0; i < list_length(clauses); i++) {
        Range range;
        Range next;

        if (!comparison_range(list_nth(clauses, i), constants, &range)) {
            if (list_range(list_nth(clauses, i), constants, &range))
                compile_range(builder, &range);
            if (compile_filter(builder, list_nth(clauses, i), constants))
                return false;
            continue;
        }
        for (; i + 1 < list_length(clauses) &&
               comparison_range(list_nth(clauses, i + 1), constants, &next) &&
               next.column->varattno == range.column->varattno;
             i++) {
            range.low = Max(range.low, next.low);
            range.high = Min(range.high, next.high);
        }
        compile_range(builder, &range);
    }
    return true;
}
