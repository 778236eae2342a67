/*
 * Well-formed values, pages and programs for the fuzzers to start from. They all belong to one
 * table, with a column of each type below, and are drawn from a generator that the caller seeds.
 */
#ifndef PENSTOCK_FUZZ_SAMPLE_H
#define PENSTOCK_FUZZ_SAMPLE_H

#include "protocol/program.h"

enum sample_type {
    TYPE_BOOL,
    TYPE_TEXT,
    TYPE_INT2,
    TYPE_NUMERIC,
    TYPE_INT4,
    TYPE_INT8,
    TYPE_FLOAT4,
    TYPE_FLOAT8,
    TYPE_INTERVAL,
    TYPE_INET,
    TYPE_INT_ARRAY,
    TYPE_TEXT_ARRAY,
    TYPE_JSONB,
    /* These are only ever constants in a real query. */
    TYPE_STEPS,
    TYPE_INT_SET,
    TYPE_TEXT_SET,
    TYPE_COUNT,
};

#define SAMPLE_BYTES 512

/* Without a varlena header. */
struct sample {
    uint32_t length;
    uint8_t bytes[SAMPLE_BYTES];
};

void sample_seed(unsigned seed);
uint32_t sample_below(uint32_t limit);

struct sample sample_value(enum sample_type type);
struct ps_attribute sample_attribute(enum sample_type type);

/* An all-visible page with as many of `rows` as fit. Each has at most `columns` columns. */
void sample_page(uint8_t *page, uint32_t rows, uint32_t columns);

/* An operator with a likely `imm` and `count`, and the types that its arguments mostly have. */
struct ps_instruction sample_operator(uint8_t opcode, enum sample_type *types);

/* Whether its `imm` and `count` name constants of the program. */
bool sample_takes_set(uint8_t opcode);

/* A value of a class. For the two that are held by address, `bytes` gets it and `aux` its length.
 */
struct ps_constant sample_constant(uint8_t value_class, enum sample_type type,
                                   struct sample *bytes);

#define SAMPLE_PROGRAM_BYTES 16384

union sample_program {
    struct ps_program header;
    alignas(8) uint8_t bytes[SAMPLE_PROGRAM_BYTES];
};

/* Joins probe table 0, of two cells whose first is the key. A sink fills table 1. */
#define SAMPLE_JOIN_TABLE 0
#define SAMPLE_SINK_TABLE 1
#define SAMPLE_JOIN_CELLS 2

void sample_program(union sample_program *program, enum ps_sink_kind sink, uint32_t joins);

#endif
