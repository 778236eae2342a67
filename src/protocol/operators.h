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

/* Flags in the `imm` of other operators. */
enum {
    PS_NEGATED = 1,    /* NOT LIKE; subtracting an interval */
    PS_BINARY = 2,     /* a character is a byte */
    PS_PREFILTER = 4,  /* a match is undecided */
    PS_ASCII_CASE = 8, /* the collation knows the case of no other letters */
    PS_LEADING = 16,
    PS_TRAILING = 32,
    PS_SWAPPED = 64, /* "is contained by" */
    PS_ANY_OF = 128, /* one of the elements is enough */
};

enum ps_rounding {
    PS_NEAREST,
    PS_TOWARD_ZERO,
    PS_DOWN,
    PS_UP,
};

enum ps_time_field {
    PS_MICROSECOND,
    PS_MILLISECOND,
    PS_SECOND,
    PS_MINUTE,
    PS_HOUR,
    PS_DAY,
    PS_WEEK,
    PS_MONTH,
    PS_QUARTER,
    PS_YEAR,
    PS_DECADE,
    PS_CENTURY,
    PS_MILLENNIUM, /* the last that a timestamp can be truncated to */
    PS_ISO_YEAR,
    PS_DAY_OF_WEEK,
    PS_ISO_DAY_OF_WEEK,
    PS_DAY_OF_YEAR,
    PS_EPOCH,
    PS_WHOLE_EPOCH, /* a date's, which has no decimal places */
};

/* In place of the number of a jsonb container's child. */
#define PS_JSON_WHOLE (-1)

/* A row of a table that is sorted by `from`. The last row only says where the table ends. */
struct ps_step {
    int64_t from;
    int64_t value;
};

/*
 * Hashed sets use linear probing. One of integers is a member that marks empty slots, and then the
 * slots. One of strings is a 32-bit number of slots, and then the slots: each is 0, or the offset
 * of a 32-bit length that the string follows.
 */
#define PS_HASH_SLOT(key, slots)                                                          \
    ((uint32_t)((((uint64_t)(key) ^ (uint64_t)(key) >> 31) * 0x9e3779b97f4a7c15u >> 32) * \
                    (slots) >>                                                            \
                32))
#define PS_HASH_BYTE(hash, byte) (((hash) + (uint8_t)(byte) + 1) * 0x100000001b3u)

/*
 * X(opcode, function in src/kernels, result class, three argument classes, strict)
 *
 * A strict operator is NULL or undecided when an argument is. The others see their arguments'
 * states. For integer and float arithmetic `imm` is the width of the SQL type in bits. A set
 * operator searches `count` sorted constants from number `imm` on.
 */
// clang-format off
#define PS_OPERATORS(X) \
    X(AND,                op_and,                INT,     INT,     INT,     NONE,    0) \
    X(OR,                 op_or,                 INT,     INT,     INT,     NONE,    0) \
    X(NOT,                op_not,                INT,     INT,     NONE,    NONE,    1) \
    X(TRUTH,              op_truth,              INT,     INT,     NONE,    NONE,    0) \
    X(IS_NULL,            op_is_null,            INT,     SAME,    NONE,    NONE,    0) \
    X(CHOOSE,             op_choose,             SAME,    INT,     SAME,    SAME,    0) \
    X(COALESCE,           op_coalesce,           SAME,    SAME,    SAME,    NONE,    0) \
    X(CMP_INT,            op_cmp_int,            INT,     INT,     INT,     NONE,    1) \
    X(IN_INT,             op_in_int,             INT,     INT,     NONE,    NONE,    1) \
    X(ADD_INT,            op_add_int,            INT,     INT,     INT,     NONE,    1) \
    X(SUB_INT,            op_sub_int,            INT,     INT,     INT,     NONE,    1) \
    X(MUL_INT,            op_mul_int,            INT,     INT,     INT,     NONE,    1) \
    X(DIV_INT,            op_div_int,            INT,     INT,     INT,     NONE,    1) \
    X(MOD_INT,            op_mod_int,            INT,     INT,     INT,     NONE,    1) \
    X(NEG_INT,            op_neg_int,            INT,     INT,     NONE,    NONE,    1) \
    X(ABS_INT,            op_abs_int,            INT,     INT,     NONE,    NONE,    1) \
    X(FIT_INT,            op_fit_int,            INT,     INT,     NONE,    NONE,    1) \
    X(CMP_FLOAT,          op_cmp_float,          INT,     FLOAT,   FLOAT,   NONE,    1) \
    X(IN_FLOAT,           op_in_float,           INT,     FLOAT,   NONE,    NONE,    1) \
    X(ADD_FLOAT,          op_add_float,          FLOAT,   FLOAT,   FLOAT,   NONE,    1) \
    X(SUB_FLOAT,          op_sub_float,          FLOAT,   FLOAT,   FLOAT,   NONE,    1) \
    X(MUL_FLOAT,          op_mul_float,          FLOAT,   FLOAT,   FLOAT,   NONE,    1) \
    X(DIV_FLOAT,          op_div_float,          FLOAT,   FLOAT,   FLOAT,   NONE,    1) \
    X(NEG_FLOAT,          op_neg_float,          FLOAT,   FLOAT,   NONE,    NONE,    1) \
    X(ABS_FLOAT,          op_abs_float,          FLOAT,   FLOAT,   NONE,    NONE,    1) \
    X(FIT_FLOAT,          op_fit_float,          FLOAT,   FLOAT,   NONE,    NONE,    1) \
    X(INT_TO_FLOAT,       op_int_to_float,       FLOAT,   INT,     NONE,    NONE,    1) \
    X(FLOAT_TO_INT,       op_float_to_int,       INT,     FLOAT,   NONE,    NONE,    1) \
    X(CMP_NUMERIC,        op_cmp_numeric,        INT,     NUMERIC, NUMERIC, NONE,    1) \
    X(IN_NUMERIC,         op_in_numeric,         INT,     NUMERIC, NONE,    NONE,    1) \
    X(DECODE_NUMERIC,     op_decode_numeric,     DECIMAL, NUMERIC, NONE,    NONE,    1) \
    X(CMP_DECIMAL,        op_cmp_decimal,        INT,     DECIMAL, DECIMAL, NONE,    1) \
    X(ADD_DECIMAL,        op_add_decimal,        DECIMAL, DECIMAL, DECIMAL, NONE,    1) \
    X(SUB_DECIMAL,        op_sub_decimal,        DECIMAL, DECIMAL, DECIMAL, NONE,    1) \
    X(MUL_DECIMAL,        op_mul_decimal,        DECIMAL, DECIMAL, DECIMAL, NONE,    1) \
    X(MOD_DECIMAL,        op_mod_decimal,        DECIMAL, DECIMAL, DECIMAL, NONE,    1) \
    X(NEG_DECIMAL,        op_neg_decimal,        DECIMAL, DECIMAL, NONE,    NONE,    1) \
    X(ABS_DECIMAL,        op_abs_decimal,        DECIMAL, DECIMAL, NONE,    NONE,    1) \
    X(INT_TO_DECIMAL,     op_int_to_decimal,     DECIMAL, INT,     NONE,    NONE,    1) \
    X(MANTISSA,           op_mantissa,           INT,     DECIMAL, NONE,    NONE,    1) \
    X(DECIMAL_KEY,        op_decimal_key,        INT,     DECIMAL, NONE,    NONE,    1) \
    X(FLOAT_KEY,          op_float_key,          INT,     FLOAT,   NONE,    NONE,    1) \
    X(BYTES_KEY,          op_bytes_key,          INT,     BYTES,   NONE,    NONE,    1) \
    X(SUMMABLE,           op_summable,           FLOAT,   FLOAT,   NONE,    NONE,    1) \
    X(DATE_ADD_DAYS,      op_date_add_days,      INT,     INT,     INT,     NONE,    1) \
    X(DATE_DIFF,          op_date_diff,          INT,     INT,     INT,     NONE,    1) \
    X(DATE_TO_TIMESTAMP,  op_date_to_timestamp,  INT,     INT,     NONE,    NONE,    1) \
    X(CMP_BYTES,          op_cmp_bytes,          INT,     BYTES,   BYTES,   NONE,    1) \
    X(EQ_BYTES,           op_eq_bytes,           INT,     BYTES,   BYTES,   NONE,    1) \
    X(IN_BYTES,           op_in_bytes,           INT,     BYTES,   NONE,    NONE,    1) \
    X(TRIM_PADDING,       op_trim_padding,       BYTES,   BYTES,   NONE,    NONE,    1) \
    X(LIKE,               op_like,               INT,     BYTES,   BYTES,   NONE,    1) \
    X(ROUND_FLOAT,        op_round_float,        FLOAT,   FLOAT,   NONE,    NONE,    1) \
    X(UNSIGNED,           op_unsigned,           INT,     INT,     NONE,    NONE,    1) \
    X(HASHED_INT,         op_hashed_int,         INT,     INT,     BYTES,   NONE,    1) \
    X(ENUM_RANK,          op_enum_rank,          INT,     INT,     BYTES,   NONE,    1) \
    X(ROUND_DECIMAL,      op_round_decimal,      DECIMAL, DECIMAL, INT,     NONE,    1) \
    X(CMP_QUOTIENT,       op_cmp_quotient,       INT,     DECIMAL, DECIMAL, DECIMAL, 1) \
    X(ROUND_QUOTIENT,     op_round_quotient,     DECIMAL, DECIMAL, DECIMAL, INT,     1) \
    X(FIT_DECIMAL,        op_fit_decimal,        DECIMAL, DECIMAL, NONE,    NONE,    1) \
    X(DECIMAL_TO_INT,     op_decimal_to_int,     INT,     DECIMAL, NONE,    NONE,    1) \
    X(DECIMAL_TO_FLOAT,   op_decimal_to_float,   FLOAT,   DECIMAL, NONE,    NONE,    1) \
    X(PARSE_DECIMAL,      op_parse_decimal,      DECIMAL, BYTES,   NONE,    NONE,    1) \
    X(TIMESTAMP_TO_DATE,  op_timestamp_to_date,  INT,     INT,     NONE,    NONE,    1) \
    X(TIMESTAMP_TO_TIME,  op_timestamp_to_time,  INT,     INT,     NONE,    NONE,    1) \
    X(TIME_DIFF,          op_time_diff,          INT,     INT,     INT,     NONE,    1) \
    X(TO_LOCAL,           op_to_local,           INT,     INT,     BYTES,   NONE,    1) \
    X(FROM_LOCAL,         op_from_local,         INT,     INT,     BYTES,   NONE,    1) \
    X(DATE_TO_INSTANT,    op_date_to_instant,    INT,     INT,     BYTES,   NONE,    1) \
    X(INTERVAL_SPAN,      op_interval_span,      INT,     BYTES,   NONE,    NONE,    1) \
    X(ADD_INTERVAL,       op_add_interval,       INT,     INT,     BYTES,   NONE,    1) \
    X(ADD_INTERVAL_ZONED, op_add_interval_zoned, INT,     INT,     BYTES,   BYTES,   1) \
    X(TIME_ADD_INTERVAL,  op_time_add_interval,  INT,     INT,     BYTES,   NONE,    1) \
    X(DATE_TRUNC,         op_date_trunc,         INT,     INT,     NONE,    NONE,    1) \
    X(DATE_TRUNC_ZONED,   op_date_trunc_zoned,   INT,     INT,     BYTES,   NONE,    1) \
    X(EXTRACT,            op_extract,            DECIMAL, INT,     NONE,    NONE,    1) \
    X(DATE_PART,          op_date_part,          FLOAT,   INT,     NONE,    NONE,    1) \
    X(HASHED_BYTES,       op_hashed_bytes,       INT,     BYTES,   BYTES,   NONE,    1) \
    X(LENGTH,             op_length,             INT,     BYTES,   NONE,    NONE,    1) \
    X(SUBSTRING,          op_substring,          BYTES,   BYTES,   INT,     INT,     1) \
    X(STRING_END,         op_string_end,         BYTES,   BYTES,   INT,     NONE,    1) \
    X(TRIM,               op_trim,               BYTES,   BYTES,   NONE,    NONE,    1) \
    X(STARTS_WITH,        op_starts_with,        INT,     BYTES,   BYTES,   NONE,    1) \
    X(POSITION,           op_position,           INT,     BYTES,   BYTES,   NONE,    1) \
    X(ILIKE,              op_ilike,              INT,     BYTES,   BYTES,   NONE,    1) \
    X(CMP_INET,           op_cmp_inet,           INT,     BYTES,   BYTES,   NONE,    1) \
    X(SUBNET,             op_subnet,             INT,     BYTES,   BYTES,   NONE,    1) \
    X(ANY_INT,            op_any_int,            INT,     INT,     BYTES,   NONE,    0) \
    X(ANY_BYTES,          op_any_bytes,          INT,     BYTES,   BYTES,   NONE,    0) \
    X(ARRAY_CONTAINS,     op_array_contains,     INT,     BYTES,   BYTES,   NONE,    1) \
    X(EQ_ARRAY,           op_eq_array,           INT,     BYTES,   BYTES,   NONE,    1) \
    X(SUBSCRIPT_INT,      op_subscript_int,      INT,     BYTES,   INT,     NONE,    1) \
    X(SUBSCRIPT_BYTES,    op_subscript_bytes,    BYTES,   BYTES,   INT,     NONE,    1) \
    X(CARDINALITY,        op_cardinality,        INT,     BYTES,   NONE,    NONE,    1) \
    X(ARRAY_LENGTH,       op_array_length,       INT,     BYTES,   INT,     NONE,    1) \
    X(JSON_OPEN,          op_json_open,          BYTES,   BYTES,   INT,     NONE,    1) \
    X(JSON_FIELD,         op_json_field,         INT,     BYTES,   BYTES,   NONE,    1) \
    X(JSON_ELEMENT,       op_json_element,       INT,     BYTES,   INT,     NONE,    1) \
    X(JSON_TEXT,          op_json_text,          BYTES,   BYTES,   INT,     NONE,    1) \
    X(JSON_NUMBER,        op_json_number,        DECIMAL, BYTES,   INT,     NONE,    1) \
    X(JSON_EXISTS,        op_json_exists,        INT,     BYTES,   INT,     BYTES,   1) \
    X(JSON_EXISTS_EACH,   op_json_exists_each,   INT,     BYTES,   INT,     BYTES,   1) \
    X(JSON_CONTAINS,      op_json_contains,      INT,     BYTES,   INT,     BYTES,   1) \
    X(EQ_JSON,            op_eq_json,            INT,     BYTES,   INT,     BYTES,   1)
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
