/*
 * Tables that the engine keeps for a query, on its device: the inner sides of joins, and the rows
 * or groups that a program produces.
 *
 * A table is an array of records of one size, each a header, cells and accumulator words, with an
 * area for the strings that do not fit a cell. Records are numbered from 1.
 */
#ifndef PENSTOCK_PROTOCOL_TABLE_H
#define PENSTOCK_PROTOCOL_TABLE_H

#include <stdint.h>

#define PS_MAX_TABLES 16
#define PS_MAX_JOINS 8 /* in one program */
#define PS_MAX_WORDS 256
#define PS_MAX_RECORDS (1u << 29)
#define PS_MAX_STRING_BYTES (1u << 31)

struct ps_record {
    uint32_t next; /* in a join's hash chain */
    uint32_t hash;
};

#define PS_INLINE_BYTES 8

/* A register's value. A string is in `bits` if it fits, or else at that offset among the strings.
 */
struct ps_cell {
    int64_t bits;
    int32_t aux;
    uint8_t state;
    uint8_t is_string;
    uint8_t unused[2];
};

struct ps_table_shape {
    uint32_t record_capacity;
    uint32_t string_capacity;
    uint16_t cell_count;
    uint16_t key_count; /* the leading cells that are hashed */
    uint16_t word_count;
    uint16_t is_grouped;
};

#define PS_RECORD_BYTES(shape)                                                 \
    (sizeof(struct ps_record) + (shape)->cell_count * sizeof(struct ps_cell) + \
     (shape)->word_count * sizeof(uint64_t))

/* Rows that a program could not decide, for the backend: block << 16 | offset number. */
#define PS_MAX_LEFTOVERS (1u << 17)

/* Why a table's contents are incomplete and must be discarded. */
enum {
    PS_OUT_OF_RECORDS = 1,
    PS_OUT_OF_STRINGS = 2,
    PS_OUT_OF_LEFTOVERS = 4,
    PS_ROW_HALF_DONE = 8, /* a row became undecided after some of its matches were added */
};

struct ps_table_counters {
    uint32_t records;
    uint32_t string_bytes;
    uint32_t leftovers;
    uint32_t failures;
    uint64_t rows[PS_MAX_JOINS + 1]; /* that passed the filter, and each join */
    uint64_t keys_collide;           /* or may, in a join's key bitmap */
};

enum ps_table_area {
    PS_AREA_RECORDS,
    PS_AREA_STRINGS,
    PS_AREA_LEFTOVERS,
    PS_AREA_COUNT,
};

/*
 * Accumulators skip NULLs. Their words start at zero. An integer sum is kept as separate sums of
 * its 32-bit pieces, low first, so that no carry is needed for 2^31 rows.
 */
enum ps_accumulator_kind {
    PS_COUNT,
    PS_SUM_INT,     /* 2 pieces */
    PS_SUM_DECIMAL, /* 4 pieces at scale PS_MAX_SCALE, then the greatest scale */
    PS_SUM_FLOAT,
    PS_SPREAD, /* the sums of d and of d * d, where d is a float less the third word ^ INT64_MIN */
    PS_GREATEST, /* of an integer ^ INT64_MIN, as unsigned */
    PS_LEAST,    /* likewise, of an integer ^ INT64_MAX */
    PS_ACCUMULATOR_KINDS,
};

#define PS_ACCUMULATOR_WORDS(kind) \
    ((kind) == PS_SUM_INT ? 2 : (kind) == PS_SUM_DECIMAL ? 5 : (kind) == PS_SPREAD ? 3 : 1)

struct ps_accumulator {
    uint8_t kind;
    uint8_t reg;
    uint16_t word;
};

/* DECIMAL_KEY gives the mantissa at this scale, times PS_KEY_SCALES, plus the value's own scale. */
#define PS_KEY_SCALE 6
#define PS_KEY_SCALES 8

/* FLOAT_KEY, from a double's bits. It is its own inverse. */
#define PS_FLOAT_KEY(bits) ((bits) < 0 ? (bits) ^ INT64_MAX : (bits))
#define PS_NAN_KEY 0x7ff8000000000000

#endif
