#include "pg/functions.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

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
    ROW(NUMERIC_##type, INT_TO_DECIMAL, 0)

#define DETERMINISTIC .collation = COLLATION_DETERMINISTIC
#define BYTEWISE .collation = COLLATION_BYTEWISE
#define PREPARE(first, second) .prepare = {PS_OP_##first, PS_OP_##second}
#define UNPADDED PREPARE(TRIM_PADDING, TRIM_PADDING)

static const DeviceFunction functions[] = {
    COMPARISONS(BOOL, , CMP_INT),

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

    COMPARISONS(NUMERIC_, , CMP_NUMERIC),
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

    EQUALITY(TEXT, , EQ_BYTES, DETERMINISTIC),
    ORDER(TEXT_, , CMP_BYTES, BYTEWISE),
    ORDER(TEXT_PATTERN_, , CMP_BYTES),
    EQUALITY(BPCHAR, , EQ_BYTES, DETERMINISTIC, UNPADDED),
    ORDER(BPCHAR, , CMP_BYTES, BYTEWISE, UNPADDED),
    ORDER(BPCHAR_PATTERN_, , CMP_BYTES, UNPADDED),
    ROW(TEXT_BPCHAR, TRIM_PADDING, 0),
    ROW(TEXTLIKE, LIKE, 0, DETERMINISTIC),
    ROW(TEXTNLIKE, LIKE, 1, DETERMINISTIC),
    ROW(BPCHARLIKE, LIKE, 0, DETERMINISTIC),
    ROW(BPCHARNLIKE, LIKE, 1, DETERMINISTIC),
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
    switch (getBaseType(type)) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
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
        return PS_BYTES;
    default:
        return PS_NONE;
    }
}
