/* The interpreter: each instruction is one loop over a batch's lanes. */
#ifndef PENSTOCK_KERNELS_EVALUATE_H
#define PENSTOCK_KERNELS_EVALUATE_H

#include "kernels/batch.h"
#include "kernels/op_float.h"
#include "kernels/op_int.h"
#include "kernels/op_key.h"
#include "kernels/op_logic.h"
#include "kernels/op_numeric.h"
#include "kernels/op_text.h"
#include "kernels/op_time.h"

PS_FN struct value argument(const struct batch *batch, uint32_t reg, uint32_t lane, int value_class)
{
    return value_class == PS_NONE ? int_value(0) : batch_get(batch, reg, lane);
}

/* An operator may run on any integer or float, even a NULL's, which spares it a branch. */
#define HARMLESS(value_class) ((value_class) <= PS_FLOAT)

#define RUN_OPERATOR(name, function, result, a_class, b_class, c_class, strict)       \
    case PS_OP_##name:                                                                \
        FOR_LANES(lane, count) {                                                      \
            struct operands in = {argument(batch, step.args[0], lane, PS_##a_class),  \
                                  argument(batch, step.args[1], lane, PS_##b_class),  \
                                  argument(batch, step.args[2], lane, PS_##c_class),  \
                                  step.imm,                                           \
                                  step.count,                                         \
                                  program};                                           \
            uint8_t doubt = (strict) ? in.a.state | in.b.state | in.c.state : 0;      \
            bool run = !doubt || (HARMLESS(PS_##a_class) && HARMLESS(PS_##b_class) && \
                                  HARMLESS(PS_##c_class));                            \
            struct value value = run ? function(&in) : int_value(0);                  \
            value.state = doubt ? doubt : value.state;                                \
            batch_put(batch, step.dst, lane, value, PS_##result);                     \
        }                                                                             \
        break;

PS_FN void run_operator(struct batch *batch, struct ps_instruction step)
{
    const struct ps_program *program = batch->program;
    uint32_t count = batch->count;

    switch (step.opcode) {
        PS_OPERATORS(RUN_OPERATOR)
    default:
        break;
    }
}

PS_FN void load_constant(struct batch *batch, uint32_t index, uint32_t dst)
{
    struct value value = constant_value(batch->program, index);
    uint32_t count = batch->count;

    FOR_LANES(lane, count)
        batch_put(batch, dst, lane, value, PS_SAME);
}

/* An undecided row leaves the batch too: PostgreSQL evaluates its whole filter again. */
PS_FN void filter_lanes(struct batch *batch, uint32_t reg)
{
    uint32_t count = batch->count;
    uint16_t kept[PS_LANES];
    uint32_t kept_count = 0;
    uint8_t doubt = 0;

    FOR_LANES(lane, count)
        doubt |= batch->state[reg][lane];
    if (doubt & PS_UNDECIDED)
        FOR_LANES(lane, count)
            if (batch->state[reg][lane] & PS_UNDECIDED)
                batch->verdict[batch->row[lane]] = ROW_UNDECIDED;

    for (uint32_t lane = 0; lane < count; lane++) {
        kept[kept_count] = (uint16_t)lane;
        kept_count += known_to_be(batch_get(batch, reg, lane), true);
    }
    batch->count = kept_count;
    if (kept_count == count)
        return;
    for (uint32_t lane = 0; lane < kept_count; lane++) {
        batch->header[lane] = batch->header[kept[lane]];
        batch->cursor[lane] = batch->cursor[kept[lane]];
        batch->end[lane] = batch->end[kept[lane]];
        batch->row[lane] = batch->row[kept[lane]];
    }
}

/* Gives each of the batch's rows its verdict. */
PS_FN void evaluate(struct batch *batch)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(batch->program);
    uint32_t step_count = batch->program->instruction_count;
    uint32_t count = batch->count;

    FOR_LANES(lane, count) {
        batch->row[lane] = (uint16_t)lane;
        batch->verdict[lane] = ROW_REMOVED;
    }
    for (uint32_t i = 0; i < step_count && batch->count > 0; i++) {
        struct ps_instruction step = steps[i];

        if (step.opcode == PS_OP_COLUMN)
            load_column(batch, (uint32_t)step.imm, step.dst, (int)step.count);
        else if (step.opcode == PS_OP_CONSTANT)
            load_constant(batch, (uint32_t)step.imm, step.dst);
        else if (step.opcode == PS_OP_FILTER)
            filter_lanes(batch, step.args[0]);
        else
            run_operator(batch, step);
    }
    for (uint32_t lane = 0; lane < batch->count; lane++)
        batch->verdict[batch->row[lane]] = ROW_PASSED;
}

#endif
