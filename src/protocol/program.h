/*
 * A program: what the engine does to each row. It is one position-independent block of memory,
 * so the same bytes serve in a message, on a CPU thread and on a GPU.
 *
 *     header | attributes | instructions | constants | data
 *
 * The instructions are straight-line code over registers, in stages: filters, probes of joins and
 * perhaps a sink. Each stage sees only the rows that passed the last. The attributes say how to
 * walk a tuple and, if there is no sink, which columns a surviving row returns.
 */
#ifndef PENSTOCK_PROTOCOL_PROGRAM_H
#define PENSTOCK_PROTOCOL_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

#include "protocol/operators.h"
#include "protocol/table.h"

#define PS_MAX_PROGRAM_BYTES (2u << 20)
#define PS_MAX_INSTRUCTIONS 8192
#define PS_MAX_ATTRIBUTES 1600
#define PS_REGISTERS 32

/* Kernels load whole words, so this much must be readable after a program or a run of pages. */
#define PS_READ_SLACK 64

/* A value's state. Undecided outranks NULL: only PostgreSQL can say what such a value is. */
enum {
    PS_VALID = 0,
    PS_NULL = 1,
    PS_UNDECIDED = 2,
};

enum ps_output {
    PS_OUTPUT_NEVER,
    PS_OUTPUT_ON_RECHECK, /* only the device filter uses the column */
    PS_OUTPUT_ALWAYS,
};

#define PS_VARLENA (-1)

struct ps_attribute {
    int16_t length;     /* bytes, or PS_VARLENA */
    uint8_t align_mask; /* alignment - 1 */
    uint8_t output;     /* enum ps_output */
    /* The stored form of the value in tuples older than the column. No bytes means NULL. */
    uint32_t missing_offset;
    uint32_t missing_bytes;
    uint32_t unused;
};

struct __attribute__((aligned(8))) ps_instruction {
    uint8_t opcode;
    uint8_t dst;
    uint8_t args[PS_MAX_ARGS];
    uint8_t slot; /* a join; for COLUMN, the engine sets it to a place among the cached columns */
    uint8_t unused[2];
    int32_t imm;
    uint32_t count;
};

struct ps_constant {
    int64_t bits; /* the value, or the offset of its bytes in the program */
    int32_t aux;  /* length or scale */
    uint8_t state;
    uint8_t value_class;
    uint8_t unused[2];
};

enum ps_join_kind {
    PS_JOIN_INNER,
    PS_JOIN_LEFT,
    PS_JOIN_SEMI,
    PS_JOIN_ANTI,
};

#define PS_MAX_JOIN_KEYS 12

struct ps_join {
    uint8_t kind;
    uint8_t table;
    uint8_t key_count;
    uint8_t cell_count;
    uint8_t key_classes[PS_MAX_JOIN_KEYS];
};

enum ps_sink_kind {
    PS_SINK_NONE,
    PS_SINK_APPEND, /* a record for each row */
    PS_SINK_GROUP,  /* a record for each combination of cells, compared bit for bit */
};

#define PS_MAX_ACCUMULATORS 64

/* Takes `register_count` registers, of which the first `cell_count` become cells. */
struct ps_sink {
    uint8_t kind;
    uint8_t table;
    uint8_t cell_count;
    uint8_t register_count;
    uint16_t accumulator_count;
    uint16_t word_count;
    uint8_t classes[PS_REGISTERS];
    struct ps_accumulator accumulators[PS_MAX_ACCUMULATORS];
};

struct ps_program {
    uint32_t bytes;
    uint32_t attribute_count;
    uint32_t instruction_count;
    uint32_t constant_count;
    uint32_t instructions_offset;
    uint32_t constants_offset;
    uint16_t output_columns[2]; /* of a row that passed, and of one to recheck */
    uint8_t utf8;               /* else every character is one byte */
    uint8_t join_count;
    uint8_t unused[2];
    struct ps_join joins[PS_MAX_JOINS];
    struct ps_sink sink;
};

#define PS_PROGRAM_AT(program, type, offset) ((const type *)((const uint8_t *)(program) + (offset)))
#define PS_ATTRIBUTES(program) PS_PROGRAM_AT(program, struct ps_attribute, sizeof(*(program)))
#define PS_INSTRUCTIONS(program) \
    PS_PROGRAM_AT(program, struct ps_instruction, (program)->instructions_offset)
#define PS_CONSTANTS(program) \
    PS_PROGRAM_AT(program, struct ps_constant, (program)->constants_offset)

/* Returns NULL if running the program cannot touch memory outside it and the pages, else why. */
const char *ps_program_validate(const struct ps_program *program, size_t bytes);

#endif
