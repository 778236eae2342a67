#include "pg/functions.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/compiler.h"
#include "pg/module.h"

// clang-format off
#define ROW(function, op, immediate, ...) \
    {.oid = F_##function, .opcode = PS_OP_##op, .imm = (immediate), __VA_ARGS__}

#define EQUALITY(prefix, suffix, op, ...) \
    ROW(prefix##EQ##suffix, op, PS_EQ, __VA_ARGS__), \
    ROW(prefix##NE##suffix, op, PS_NE, __VA_ARGS__)

#define ORDER(prefix, suffix, op, ...) \
    ROW(prefix##LT##suffix, op, PS_LT, __VA_ARGS__), \
    ROW(prefix##LE##suffix, op, PS_LE, __VA_ARGS__), \
    ROW(prefix##GT##suffix, op, PS_GT, __VA_ARGS__), \
    ROW(prefix##GE##suffix, op, PS_GE, __VA_ARGS__)

#define COMPARISONS(prefix, suffix, op, ...) \
    EQUALITY(prefix, suffix, op, __VA_ARGS__), ORDER(prefix, suffix, op, __VA_ARGS__)

/* For a pair of types: comparisons, and arithmetic at the width of the wider. */
#define NUMBERS(prefix, kind, width) \
    COMPARISONS(prefix, , CMP_##kind), \
    ROW(prefix##PL, ADD_##kind, width), \
    ROW(prefix##MI, SUB_##kind, width), \
    ROW(prefix##MUL, MUL_##kind, width), \
    ROW(prefix##DIV, DIV_##kind, width)

#define SIGNS(type, kind, width) \
    ROW(type##UP, NONE, 0), \
    ROW(type##UM, NEG_##kind, width), \
    ROW(type##ABS, ABS_##kind, width), \
    ROW(ABS_##type, ABS_##kind, width)

#define INTEGER(type, width) \
    NUMBERS(type, INT, width), \
    SIGNS(type, INT, width), \
    ROW(type##MOD, MOD_INT, width), \
    ROW(MOD_##type##_##type, MOD_INT, width), \
    ROW(FLOAT4_##type, INT_TO_FLOAT, 32), \
    ROW(FLOAT8_##type, INT_TO_FLOAT, 64), \
    ROW(type##_FLOAT4, FLOAT_TO_INT, width), \
    ROW(type##_FLOAT8, FLOAT_TO_INT, width), \
    ROW(NUMERIC_##type, INT_TO_DECIMAL, 0), \
    ROW(type##_NUMERIC, DECIMAL_TO_INT, width), \
    ROW(type##_JSONB, DECIMAL_TO_INT, width, BY(json_cast)), \
    ROW(CASH_MUL_##type, MUL_INT, 64), \
    ROW(CASH_DIV_##type, DIV_INT, 64)

#define ROUNDING(type, op, ...) \
    ROW(ROUND_##type, op, PS_NEAREST, __VA_ARGS__), \
    ROW(TRUNC_##type, op, PS_TOWARD_ZERO, __VA_ARGS__), \
    ROW(FLOOR_##type, op, PS_DOWN, __VA_ARGS__), \
    ROW(CEIL_##type, op, PS_UP, __VA_ARGS__), \
    ROW(CEILING_##type, op, PS_UP, __VA_ARGS__)

#define INTERVAL_SUMS(type, op, ...) \
    ROW(type##_PL_INTERVAL, op, 0, __VA_ARGS__), \
    ROW(type##_MI_INTERVAL, op, PS_NEGATED, __VA_ARGS__)

#define FIELDS(type, ...) \
    ROW(EXTRACT_TEXT_##type, EXTRACT, 0, BY(extract), __VA_ARGS__), \
    ROW(DATE_PART_TEXT_##type, DATE_PART, 0, BY(extract), __VA_ARGS__)

#define STRING(type, ...) \
    ROW(OCTET_LENGTH_##type, LENGTH, PS_BINARY), \
    ROW(LENGTH_##type, LENGTH, 0, CHARACTERS, __VA_ARGS__), \
    ROW(CHAR_LENGTH_##type, LENGTH, 0, CHARACTERS, __VA_ARGS__), \
    ROW(CHARACTER_LENGTH_##type, LENGTH, 0, CHARACTERS, __VA_ARGS__), \
    MATCH(type##LIKE, type##NLIKE, LIKE, like), \
    MATCH(type##ICLIKE, type##ICNLIKE, ILIKE, like), \
    MATCH(type##REGEXEQ, type##REGEXNE, LIKE, regex), \
    MATCH(type##ICREGEXEQ, type##ICREGEXNE, ILIKE, regex)

#define MATCH(function, negation, op, kind) \
    ROW(function, op, 0, DETERMINISTIC, CHARACTERS, BY(kind)), \
    ROW(negation, op, PS_NEGATED, DETERMINISTIC, CHARACTERS, BY(kind))

#define SUBSTRINGS(type, flags, ...) \
    ROW(SUBSTR_##type##_INT4_INT4, SUBSTRING, flags, __VA_ARGS__), \
    ROW(SUBSTRING_##type##_INT4_INT4, SUBSTRING, flags, __VA_ARGS__), \
    ROW(SUBSTR_##type##_INT4, SUBSTRING, flags, .omitted = PG_INT64_MAX, __VA_ARGS__), \
    ROW(SUBSTRING_##type##_INT4, SUBSTRING, flags, .omitted = PG_INT64_MAX, __VA_ARGS__)

#define DETERMINISTIC .collation = COLLATION_DETERMINISTIC
#define BYTEWISE .collation = COLLATION_BYTEWISE
#define CHARACTERS .reads_characters = true
#define BY(kind) .compile = compile_##kind
#define PREPARE(first, second) .prepare = {PS_OP_##first, PS_OP_##second}
#define UNPADDED PREPARE(TRIM_PADDING, TRIM_PADDING)

static const DeviceFunction functions[] = {
    COMPARISONS(BOOL, , CMP_INT),
    ROW(BOOL_INT4, NOT, 0, PREPARE(NOT, NONE)),

    INTEGER(INT2, 16),
    INTEGER(INT4, 32),
    INTEGER(INT8, 64),
    NUMBERS(INT24, INT, 32),
    NUMBERS(INT42, INT, 32),
    NUMBERS(INT28, INT, 64),
    NUMBERS(INT82, INT, 64),
    NUMBERS(INT48, INT, 64),
    NUMBERS(INT84, INT, 64),
    ROW(INT4_INT2, NONE, 0),
    ROW(INT8_INT2, NONE, 0),
    ROW(INT8_INT4, NONE, 0),
    ROW(INT4_BOOL, NONE, 0),
    ROW(INT2_INT4, FIT_INT, 16),
    ROW(INT2_INT8, FIT_INT, 16),
    ROW(INT4_INT8, FIT_INT, 32),

    NUMBERS(FLOAT4, FLOAT, 32),
    NUMBERS(FLOAT8, FLOAT, 64),
    NUMBERS(FLOAT48, FLOAT, 64),
    NUMBERS(FLOAT84, FLOAT, 64),
    SIGNS(FLOAT4, FLOAT, 32),
    SIGNS(FLOAT8, FLOAT, 64),
    ROW(FLOAT8_FLOAT4, NONE, 0),
    ROW(FLOAT4_FLOAT8, FIT_FLOAT, 32),
    ROUNDING(FLOAT8, ROUND_FLOAT),

    COMPARISONS(NUMERIC_, , CMP_NUMERIC, BY(numeric_comparison)),
    ROW(NUMERIC_DIV, CMP_QUOTIENT, 0, BY(only_as_argument)),
    ROUNDING(NUMERIC, ROUND_DECIMAL, BY(rounding)),
    ROW(ROUND_NUMERIC_INT4, ROUND_DECIMAL, PS_NEAREST, BY(rounding)),
    ROW(TRUNC_NUMERIC_INT4, ROUND_DECIMAL, PS_TOWARD_ZERO, BY(rounding)),
    ROW(NUMERIC_NUMERIC_INT4, FIT_DECIMAL, 0, BY(numeric_typmod)),
    ROW(FLOAT4_NUMERIC, DECIMAL_TO_FLOAT, 32),
    ROW(FLOAT8_NUMERIC, DECIMAL_TO_FLOAT, 64),
    ROW(NUMERIC_ADD, ADD_DECIMAL, 0),
    ROW(NUMERIC_SUB, SUB_DECIMAL, 0),
    ROW(NUMERIC_MUL, MUL_DECIMAL, 0),
    ROW(NUMERIC_MOD, MOD_DECIMAL, 0),
    ROW(MOD_NUMERIC_NUMERIC, MOD_DECIMAL, 0),
    ROW(NUMERIC_UMINUS, NEG_DECIMAL, 0),
    ROW(NUMERIC_ABS, ABS_DECIMAL, 0),
    ROW(ABS_NUMERIC, ABS_DECIMAL, 0),

    COMPARISONS(DATE_, , CMP_INT),
    COMPARISONS(TIMESTAMP_, , CMP_INT),
    COMPARISONS(TIMESTAMPTZ_, , CMP_INT),
    COMPARISONS(DATE_, _TIMESTAMP, CMP_INT, PREPARE(DATE_TO_TIMESTAMP, NONE)),
    COMPARISONS(TIMESTAMP_, _DATE, CMP_INT, PREPARE(NONE, DATE_TO_TIMESTAMP)),
    ROW(TIMESTAMP_DATE, DATE_TO_TIMESTAMP, 0),
    ROW(DATE_PLI, DATE_ADD_DAYS, 0),
    ROW(DATE_MII, DATE_ADD_DAYS, 1),
    ROW(DATE_MI, DATE_DIFF, 0),
    COMPARISONS(DATE_, _TIMESTAMPTZ, CMP_INT, PREPARE(DATE_TO_INSTANT, NONE)),
    COMPARISONS(TIMESTAMPTZ_, _DATE, CMP_INT, PREPARE(NONE, DATE_TO_INSTANT)),
    COMPARISONS(TIMESTAMP_, _TIMESTAMPTZ, CMP_INT, PREPARE(FROM_LOCAL, NONE)),
    COMPARISONS(TIMESTAMPTZ_, _TIMESTAMP, CMP_INT, PREPARE(NONE, FROM_LOCAL)),
    COMPARISONS(TIME_, , CMP_INT),
    COMPARISONS(INTERVAL_, , CMP_INT, PREPARE(INTERVAL_SPAN, INTERVAL_SPAN)),
    ROW(TIMESTAMPTZ_DATE, DATE_TO_INSTANT, 0),
    ROW(TIMESTAMPTZ_TIMESTAMP, FROM_LOCAL, 0),
    ROW(TIMESTAMP_TIMESTAMPTZ, TO_LOCAL, 0),
    ROW(DATE_TIMESTAMP, TIMESTAMP_TO_DATE, 0),
    ROW(DATE_TIMESTAMPTZ, TIMESTAMP_TO_DATE, 0, PREPARE(TO_LOCAL, NONE)),
    ROW(TIME_TIMESTAMP, TIMESTAMP_TO_TIME, 0),
    ROW(TIME_TIMESTAMPTZ, TIMESTAMP_TO_TIME, 0, PREPARE(TO_LOCAL, NONE)),
    ROW(TIMEZONE_TEXT_TIMESTAMP, FROM_LOCAL, 0, BY(at_time_zone)),
    ROW(TIMEZONE_TEXT_TIMESTAMPTZ, TO_LOCAL, 0, BY(at_time_zone)),
    INTERVAL_SUMS(DATE, ADD_INTERVAL, PREPARE(DATE_TO_TIMESTAMP, NONE)),
    INTERVAL_SUMS(TIMESTAMP, ADD_INTERVAL),
    INTERVAL_SUMS(TIMESTAMPTZ, ADD_INTERVAL_ZONED),
    INTERVAL_SUMS(TIME, TIME_ADD_INTERVAL),
    ROW(TIMESTAMP_MI, TIME_DIFF, 0, BY(only_as_argument)),
    ROW(TIMESTAMPTZ_MI, TIME_DIFF, 0, BY(only_as_argument)),
    ROW(TIME_MI_TIME, TIME_DIFF, 0, BY(only_as_argument)),
    FIELDS(TIME),
    FIELDS(TIMESTAMP),
    FIELDS(TIMESTAMPTZ, PREPARE(NONE, TO_LOCAL)),
    ROW(EXTRACT_TEXT_DATE, EXTRACT, 0, BY(extract), PREPARE(NONE, DATE_TO_TIMESTAMP)),
    ROW(EXTRACT_TEXT_INTERVAL, EXTRACT, 0, BY(extract), PREPARE(NONE, INTERVAL_SPAN)),
    ROW(DATE_TRUNC_TEXT_TIMESTAMP, DATE_TRUNC, 0, BY(date_trunc)),
    ROW(DATE_TRUNC_TEXT_TIMESTAMPTZ, DATE_TRUNC_ZONED, 0, BY(date_trunc)),
    ROW(DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, DATE_TRUNC_ZONED, 0, BY(date_trunc)),

    EQUALITY(TEXT, , EQ_BYTES, DETERMINISTIC),
    ORDER(TEXT_, , CMP_BYTES, BYTEWISE),
    ORDER(TEXT_PATTERN_, , CMP_BYTES),
    EQUALITY(BPCHAR, , EQ_BYTES, DETERMINISTIC, UNPADDED),
    ORDER(BPCHAR, , CMP_BYTES, BYTEWISE, UNPADDED),
    ORDER(BPCHAR_PATTERN_, , CMP_BYTES, UNPADDED),
    ROW(TEXT_BPCHAR, TRIM_PADDING, 0),
    STRING(TEXT),
    STRING(BPCHAR, PREPARE(TRIM_PADDING, NONE)),
    SUBSTRINGS(TEXT, 0, CHARACTERS),
    ROW(LEFT, STRING_END, PS_LEADING, CHARACTERS),
    ROW(RIGHT, STRING_END, PS_TRAILING, CHARACTERS),
    ROW(LTRIM_TEXT, TRIM, PS_LEADING),
    ROW(RTRIM_TEXT, TRIM, PS_TRAILING),
    ROW(BTRIM_TEXT, TRIM, PS_LEADING | PS_TRAILING),
    ROW(STARTS_WITH, STARTS_WITH, 0, DETERMINISTIC),
    ROW(STRPOS, POSITION, 0, DETERMINISTIC, CHARACTERS),
    ROW(POSITION_TEXT_TEXT, POSITION, 0, DETERMINISTIC, CHARACTERS),

    EQUALITY(BYTEA, , EQ_BYTES),
    ORDER(BYTEA, , CMP_BYTES),
    ROW(LENGTH_BYTEA, LENGTH, PS_BINARY),
    ROW(OCTET_LENGTH_BYTEA, LENGTH, PS_BINARY),
    SUBSTRINGS(BYTEA, PS_BINARY),
    ROW(POSITION_BYTEA_BYTEA, POSITION, PS_BINARY),
    ROW(BYTEALIKE, LIKE, PS_BINARY),
    ROW(BYTEANLIKE, LIKE, PS_BINARY | PS_NEGATED),

    COMPARISONS(CHAR, , CMP_INT),
    EQUALITY(UUID_, , EQ_BYTES),
    ORDER(UUID_, , CMP_BYTES),
    EQUALITY(OID, , CMP_INT),
    ORDER(OID, , CMP_INT, PREPARE(UNSIGNED, UNSIGNED)),
    ROW(INT8_OID, UNSIGNED, 0),
    EQUALITY(ENUM_, , CMP_INT),
    ORDER(ENUM_, , CMP_INT, PREPARE(ENUM_RANK, ENUM_RANK)),
    COMPARISONS(CASH_, , CMP_INT),
    ROW(CASH_PL, ADD_INT, 64),
    ROW(CASH_MI, SUB_INT, 64),

    COMPARISONS(NETWORK_, , CMP_INET),
    ROW(NETWORK_SUB, SUBNET, PS_LT),
    ROW(NETWORK_SUBEQ, SUBNET, PS_LE),
    ROW(NETWORK_SUP, SUBNET, PS_GT),
    ROW(NETWORK_SUPEQ, SUBNET, PS_GE),
    ROW(NETWORK_OVERLAP, SUBNET, PS_LE | PS_GE),

    EQUALITY(ARRAY_, , EQ_ARRAY, BY(array_comparison)),
    ROW(ARRAYCONTAINS, ARRAY_CONTAINS, 0, BY(array_comparison)),
    ROW(ARRAYCONTAINED, ARRAY_CONTAINS, PS_SWAPPED, BY(array_comparison)),
    ROW(ARRAYOVERLAP, ARRAY_CONTAINS, PS_ANY_OF, BY(array_comparison)),
    ROW(CARDINALITY, CARDINALITY, 0),
    ROW(ARRAY_LENGTH, ARRAY_LENGTH, 0),

    ROW(JSONB_OBJECT_FIELD, JSON_FIELD, 0, BY(only_as_argument)),
    ROW(JSONB_ARRAY_ELEMENT, JSON_ELEMENT, 0, BY(only_as_argument)),
    ROW(JSONB_OBJECT_FIELD_TEXT, JSON_FIELD, 0, BY(json_text)),
    ROW(JSONB_ARRAY_ELEMENT_TEXT, JSON_ELEMENT, 0, BY(json_text)),
    EQUALITY(JSONB_, , EQ_JSON, BY(json_test)),
    ROW(JSONB_EXISTS, JSON_EXISTS, 0, BY(json_test)),
    ROW(JSONB_EXISTS_ALL, JSON_EXISTS_EACH, 0, BY(json_test)),
    ROW(JSONB_EXISTS_ANY, JSON_EXISTS_EACH, PS_ANY_OF, BY(json_test)),
    ROW(JSONB_CONTAINS, JSON_CONTAINS, 0, BY(json_test)),
    ROW(JSONB_CONTAINED, JSON_CONTAINS, PS_SWAPPED, BY(json_test)),
    ROW(NUMERIC_JSONB, JSON_NUMBER, 0, BY(json_cast)),
    ROW(FLOAT4_JSONB, DECIMAL_TO_FLOAT, 32, BY(json_cast)),
    ROW(FLOAT8_JSONB, DECIMAL_TO_FLOAT, 64, BY(json_cast)),
};
// clang-format on

const DeviceFunction *device_function(Oid function)
{
    for (size_t i = 0; i < lengthof(functions); i++)
        if (functions[i].oid == function)
            return &functions[i];
    return NULL;
}

enum ps_class device_class(Oid type)
{
    type = getBaseType(type);

    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case CHAROID:
    case OIDOID:
    case MONEYOID:
    case TIMEOID:
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return PS_INT;
    case FLOAT4OID:
    case FLOAT8OID:
        return PS_FLOAT;
    case NUMERICOID:
        return PS_NUMERIC;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case BYTEAOID:
    case UUIDOID:
    case INTERVALOID:
    case INETOID:
    case CIDROID:
    case JSONBOID:
        return PS_BYTES;
    default:
        return type_is_enum(type) ? PS_INT : type_is_array(type) ? PS_BYTES : PS_NONE;
    }
}

PG_FUNCTION_INFO_V1(penstock_function_list);

Datum penstock_function_list(PG_FUNCTION_ARGS)
{
    static const char *const collations[] = {[COLLATION_ANY] = "any",
                                             [COLLATION_DETERMINISTIC] = "deterministic",
                                             [COLLATION_BYTEWISE] = "bytewise"};
    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    module_check();
    InitMaterializedSRF(fcinfo, 0);
    for (size_t i = 0; i < lengthof(functions); i++) {
        Datum values[] = {ObjectIdGetDatum(functions[i].oid),
                          CStringGetTextDatum(collations[functions[i].collation]),
                          BoolGetDatum(functions[i].compile == compile_only_as_argument)};
        bool nulls[lengthof(values)] = {false};

        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    return (Datum)0;
}
