/* A small valid program, and cmocka with the headers that it needs first. */
#ifndef PENSTOCK_TEST_FIXTURE_H
#define PENSTOCK_TEST_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "protocol/program.h"

struct sample_program {
    struct ps_program header;
    struct ps_attribute attributes[2];
    struct ps_instruction instructions[4];
    struct ps_constant constants[1];
    char data[8];
};

/* SELECT id FROM t (id int, name text) WHERE name LIKE '%7' */
static inline struct sample_program sample_program(void)
{
    return (struct sample_program){
        .header = {.bytes = sizeof(struct sample_program),
                   .attribute_count = 2,
                   .instruction_count = 4,
                   .constant_count = 1,
                   .instructions_offset = offsetof(struct sample_program, instructions),
                   .constants_offset = offsetof(struct sample_program, constants),
                   .output_columns = {1, 2}},
        .attributes = {{.length = 4, .align_mask = 3, .output = PS_OUTPUT_ALWAYS},
                       {.length = PS_VARLENA, .align_mask = 3, .output = PS_OUTPUT_ON_RECHECK}},
        .instructions = {{.opcode = PS_OP_COLUMN, .dst = 0, .imm = 1, .count = PS_BYTES},
                         {.opcode = PS_OP_CONSTANT, .dst = 1},
                         {.opcode = PS_OP_LIKE, .dst = 0, .args = {0, 1}},
                         {.opcode = PS_OP_FILTER}},
        .constants = {{.bits = offsetof(struct sample_program, data),
                       .aux = 2,
                       .value_class = PS_BYTES}},
        .data = "%7",
    };
}

#endif
