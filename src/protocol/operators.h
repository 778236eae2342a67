/*
 * The operator table. The opcodes, the validator, the expression compiler's view of argument
 * classes and both evaluators are all generated from it.
 */
#ifndef PENSTOCK_PROTOCOL_OPERATORS_H
#define PENSTOCK_PROTOCOL_OPERATORS_H

#include <stdint.h>

/* What a register holds. */
enum ps_class {
    PS_NONE,
    PS_INT,     /* integers, booleans, dates and timestamps, sign-extended to 64 bits */
    PS_FLOAT,   /* a double; float4 values are widened */
    PS_DECIMAL, /* a 64-bit mantissa and a scale: the form that numeric arithmetic works on */
    PS_NUMERIC, /* the address and length of a stored numeric, of any width */
    PS_BYTES,   /* the address and length of a string */
    PS_SAME,    /* in a signature only: any one class, the same wherever it appears */
};

#define PS_MAX_SCALE 18

/* A comparison's `imm` is the set of outcomes for which it is true. */
enum {
    PS_LT = 1,
    PS_EQ = 2,
    PS_GT = 4,
    PS_LE = PS_LT | PS_EQ,
    PS_GE = PS_GT | PS_EQ,
    PS_NE = PS_LT | PS_GT,
};

/* TRUTH's `imm` is the set of inputs for which it is true. */
enum {
    PS_IS_FALSE = 1,
    PS_IS_TRUE = 2,
    PS_IS_NULL = 4,
};

/*
 * X(opcode, function in src/kernels, result class, three argument classes, strict)
 *
 * A strict operator is NULL or undecided when an argument is. The others see their arguments'
 * states. For integer and float arithmetic `imm` is the width of the SQL type in bits. A set
 * operator searches `count` sorted constants from number `imm` on.
 */
// clang-format off
#define PS_OPERATORS(X) \
    X(AND,               op_and,               INT,     INT,     INT,     NONE, 0) \
    X(OR,                op_or,                INT,     INT,     INT,     NONE, 0) \
    X(NOT,               op_not,               INT,     INT,     NONE,    NONE, 1) \
    X(TRUTH,             op_truth,             INT,     INT,     NONE,    NONE, 0) \
    X(IS_NULL,           op_is_null,           INT,     SAME,    NONE,    NONE, 0) \
    X(CHOOSE,            op_choose,            SAME,    INT,     SAME,    SAME, 0) \
    X(COALESCE,          op_coalesce,          SAME,    SAME,    SAME,    NONE, 0) \
    X(CMP_INT,           op_cmp_int,           INT,     INT,     INT,     NONE, 1) \
    X(IN_INT,            op_in_int,            INT,     INT,     NONE,    NONE, 1) \
    X(ADD_INT,           op_add_int,           INT,     INT,     INT,     NONE, 1) \
    X(SUB_INT,           op_sub_int,           INT,     INT,     INT,     NONE, 1) \
    X(MUL_INT,           op_mul_int,           INT,     INT,     INT,     NONE, 1) \
    X(DIV_INT,           op_div_int,           INT,     INT,     INT,     NONE, 1) \
    X(MOD_INT,           op_mod_int,           INT,     INT,     INT,     NONE, 1) \
    X(NEG_INT,           op_neg_int,           INT,     INT,     NONE,    NONE, 1) \
    X(ABS_INT,           op_abs_int,           INT,     INT,     NONE,    NONE, 1) \
    X(FIT_INT,           op_fit_int,           INT,     INT,     NONE,    NONE, 1) \
    X(CMP_FLOAT,         op_cmp_float,         INT,     FLOAT,   FLOAT,   NONE, 1) \
    X(IN_FLOAT,          op_in_float,          INT,     FLOAT,   NONE,    NONE, 1) \
    X(ADD_FLOAT,         op_add_float,         FLOAT,   FLOAT,   FLOAT,   NONE, 1) \
    X(SUB_FLOAT,         op_sub_float,         FLOAT,   FLOAT,   FLOAT,   NONE, 1) \
    X(MUL_FLOAT,         op_mul_float,         FLOAT,   FLOAT,   FLOAT,   NONE, 1) \
    X(DIV_FLOAT,         op_div_float,         FLOAT,   FLOAT,   FLOAT,   NONE, 1) \
    X(NEG_FLOAT,         op_neg_float,         FLOAT,   FLOAT,   NONE,    NONE, 1) \
    X(ABS_FLOAT,         op_abs_float,         FLOAT,   FLOAT,   NONE,    NONE, 1) \
    X(FIT_FLOAT,         op_fit_float,         FLOAT,   FLOAT,   NONE,    NONE, 1) \
    X(INT_TO_FLOAT,      op_int_to_float,      FLOAT,   INT,     NONE,    NONE, 1) \
    X(FLOAT_TO_INT,      op_float_to_int,      INT,     FLOAT,   NONE,    NONE, 1) \
    X(CMP_NUMERIC,       op_cmp_numeric,       INT,     NUMERIC, NUMERIC, NONE, 1) \
    X(IN_NUMERIC,        op_in_numeric,        INT,     NUMERIC, NONE,    NONE, 1) \
    X(DECODE_NUMERIC,    op_decode_numeric,    DECIMAL, NUMERIC, NONE,    NONE, 1) \
    X(CMP_DECIMAL,       op_cmp_decimal,       INT,     DECIMAL, DECIMAL, NONE, 1) \
    X(ADD_DECIMAL,       op_add_decimal,       DECIMAL, DECIMAL, DECIMAL, NONE, 1) \
    X(SUB_DECIMAL,       op_sub_decimal,       DECIMAL, DECIMAL, DECIMAL, NONE, 1) \
    X(MUL_DECIMAL,       op_mul_decimal,       DECIMAL, DECIMAL, DECIMAL, NONE, 1) \
    X(MOD_DECIMAL,       op_mod_decimal,       DECIMAL, DECIMAL, DECIMAL, NONE, 1) \
    X(NEG_DECIMAL,       op_neg_decimal,       DECIMAL, DECIMAL, NONE,    NONE, 1) \
    X(ABS_DECIMAL,       op_abs_decimal,       DECIMAL, DECIMAL, NONE,    NONE, 1) \
    X(INT_TO_DECIMAL,    op_int_to_decimal,    DECIMAL, INT,     NONE,    NONE, 1) \
    X(MANTISSA,          op_mantissa,          INT,     DECIMAL, NONE,    NONE, 1) \
    X(DECIMAL_KEY,       op_decimal_key,       INT,     DECIMAL, NONE,    NONE, 1) \
    X(FLOAT_KEY,         op_float_key,         INT,     FLOAT,   NONE,    NONE, 1) \
    X(BYTES_KEY,         op_bytes_key,         INT,     BYTES,   NONE,    NONE, 1) \
    X(SUMMABLE,          op_summable,          FLOAT,   FLOAT,   NONE,    NONE, 1) \
    X(DATE_ADD_DAYS,     op_date_add_days,     INT,     INT,     INT,     NONE, 1) \
    X(DATE_DIFF,         op_date_diff,         INT,     INT,     INT,     NONE, 1) \
    X(DATE_TO_TIMESTAMP, op_date_to_timestamp, INT,     INT,     NONE,    NONE, 1) \
    X(CMP_BYTES,         op_cmp_bytes,         INT,     BYTES,   BYTES,   NONE, 1) \
    X(EQ_BYTES,          op_eq_bytes,          INT,     BYTES,   BYTES,   NONE, 1) \
    X(IN_BYTES,          op_in_bytes,          INT,     BYTES,   NONE,    NONE, 1) \
    X(TRIM_PADDING,      op_trim_padding,      BYTES,   BYTES,   NONE,    NONE, 1) \
    X(LIKE,              op_like,              INT,     BYTES,   BYTES,   NONE, 1)
// clang-format on

enum ps_opcode {
    PS_OP_NONE,
    PS_OP_CONSTANT, /* dst = constant number `imm` */
    PS_OP_COLUMN,   /* dst = attribute `imm`, as class `count`; PS_NONE gives only its nullness */
    PS_OP_JOINED,   /* dst = cell `imm` of the record matched by join `slot`, as class `count` */

    /* These end a stage: rows may leave, and no register outlives them. */
    PS_OP_FILTER, /* keep the rows whose argument is true */
    PS_OP_RANGE,  /* keep those from constant `imm` to the next, and with `count` set the NULLs */
    PS_OP_PROBE,  /* look up the first registers in the table of join `slot` */
    PS_OP_MATCH,  /* the argument says whether the rest of that join's condition holds */
    PS_OP_TALLY,  /* count the rows that have passed `slot` joins */
    PS_OP_SINK,   /* add the first registers to the program's table */
#define PS_OPCODE(name, ...) PS_OP_##name,
    PS_OPERATORS(PS_OPCODE)
#undef PS_OPCODE
    PS_OPCODE_COUNT
};

#define PS_MAX_ARGS 3

struct ps_signature {
    uint8_t result;
    uint8_t args[PS_MAX_ARGS];
};

/* Indexed by opcode; all PS_NONE for those that are not in the table. */
extern const struct ps_signature ps_signatures[PS_OPCODE_COUNT];

#endif
