/* The interpreter: each instruction is one loop over a batch's lanes. */
#ifndef PENSTOCK_KERNELS_EVALUATE_H
#define PENSTOCK_KERNELS_EVALUATE_H

#include "kernels/load_cached.h"
#include "kernels/load_tuples.h"
#include "kernels/op_float.h"
#include "kernels/op_int.h"
#include "kernels/op_key.h"
#include "kernels/op_logic.h"
#include "kernels/op_numeric.h"
#include "kernels/op_text.h"
#include "kernels/op_time.h"
#include "kernels/sink.h"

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

PS_FN void filter_by_truth(struct batch *batch, uint32_t reg)
{
    uint32_t count = batch->count;
    uint8_t outcomes[PS_LANES];

    FOR_LANES(lane, count) {
        struct value value = batch_get(batch, reg, lane);

        outcomes[lane] = outcome_of(value.state, known_to_be(value, true));
    }
    keep_lanes(batch, outcomes);
}

struct bounds {
    int64_t low;
    int64_t high;
    int32_t scale;
    bool scaled;
    bool keep_nulls;
};

PS_FN struct bounds bounds_of(const struct ps_program *program, struct ps_instruction range)
{
    const struct ps_constant *constants = &PS_CONSTANTS(program)[range.imm];
    struct bounds bounds = {constants[0].bits, constants[1].bits, constants[0].aux,
                            constants[0].value_class == PS_DECIMAL, range.count != 0};
    return bounds;
}

/* A decimal is compared by its mantissa, so it must have the scale of the bounds. */
PS_FN uint8_t range_outcome(struct bounds bounds, struct value value)
{
    bool valid = value.state == PS_VALID;
    bool inside = (value.bits >= bounds.low) & (value.bits <= bounds.high);
    bool doubt = bounds.scaled & valid & (value.aux != bounds.scale);

    return outcome_of((uint8_t)(value.state | doubt * PS_UNDECIDED),
                      (valid & inside) | (!valid & bounds.keep_nulls));
}

PS_FN void filter_by_range(struct batch *batch, struct ps_instruction step)
{
    struct bounds bounds = bounds_of(batch->program, step);
    uint32_t count = batch->count;
    uint8_t outcomes[PS_LANES];

    FOR_LANES(lane, count)
        outcomes[lane] = range_outcome(bounds, batch_get(batch, step.args[0], lane));
    keep_lanes(batch, outcomes);
}

PS_FN void run_instruction(struct batch *batch, struct ps_instruction step)
{
    switch (step.opcode) {
    case PS_OP_CONSTANT:
        load_constant(batch, (uint32_t)step.imm, step.dst);
        break;
    case PS_OP_COLUMN:
        if (batch->columns)
            load_from_cache(batch, step.slot, step.dst);
        else
            load_from_tuples(batch, (uint32_t)step.imm, step.dst, (int)step.count);
        break;
    case PS_OP_JOINED:
        load_joined(batch, step);
        break;
    case PS_OP_FILTER:
        filter_by_truth(batch, step.args[0]);
        break;
    case PS_OP_RANGE:
        filter_by_range(batch, step);
        break;
    case PS_OP_PROBE:
        if (!BY_DEVICE(cpu_probe(batch, step.slot), false))
            probe(batch, step.slot);
        break;
    case PS_OP_MATCH:
        match(batch, step.slot, step.args[0]);
        break;
    case PS_OP_TALLY:
        tally(batch, step.slot);
        break;
    case PS_OP_SINK:
        sink_lanes(batch);
        break;
    default:
        if (!BY_DEVICE(cpu_calculate(batch, step) || cpu_like(batch, step), false))
            run_operator(batch, step);
    }
}

PS_FN void run_steps(struct batch *batch, uint32_t first, uint32_t end)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(batch->program);

    for (uint32_t i = first; i < end && batch->count > 0; i++)
        run_instruction(batch, steps[i]);
}

PS_FN void run_pass(struct batch *batch)
{
    uint32_t end = batch->program->instruction_count;

    BY_DEVICE(cpu_run_steps(batch, batch->first_step, end), run_steps(batch, 0, end));
    if (batch->count > 0)
        FOR_LANES(lane, batch->count)
            batch->verdict[row_of(batch, lane)] |= ROW_PASSED;
}

/* Refills the batch with the rows that have further matches. */
PS_FN void start_next_pass(struct batch *batch, uint32_t rows, const uint32_t *positions,
                           const uint32_t *ends, bool allowed)
{
    uint8_t any = 0;
    uint32_t count = 0;

    FOR_LANES(row, rows)
        any |= batch->has_next[row];
    for (uint32_t row = 0; any && row < (PS_LANES == 1 ? 1 : rows); row++) {
        if (!allowed && batch->has_next[row])
            give_up_row(batch, row);
        if (advance_row(batch, row)) {
            batch->position[count] = positions[row];
            batch->end[count] = ends[row];
            batch->row[count++] = (uint16_t)row;
        }
    }
    batch->count = count;
    batch->cursor_attribute = UINT32_MAX;
    batch->dense &= !batch->columns;
}

/* Gives each of the batch's rows its verdict. There must be at least one. */
PS_FN void evaluate(struct batch *batch)
{
    uint32_t rows = batch->count;
    uint32_t positions[PS_LANES];
    uint32_t ends[PS_LANES];
    bool has_joins = batch->program->join_count > 0;
    bool half_done = false;

    FOR_LANES(row, rows) {
        batch->row[row] = (uint16_t)row;
        batch->verdict[row] = ROW_REMOVED;
    }
    if (has_joins)
        FOR_LANES(row, rows) {
            positions[row] = batch->position[row];
            ends[row] = batch->end[row];
            batch->pinned[row] = batch->has_next[row] = 0;
        }
    for (uint32_t pass = 1; batch->count > 0; pass++) {
        run_pass(batch);
        if (!has_joins)
            return;
        start_next_pass(batch, rows, positions, ends, pass < MAX_PASSES);
    }
    FOR_LANES(row, rows)
        half_done |= batch->verdict[row] == (ROW_PASSED | ROW_UNDECIDED);
    if (half_done)
        table_fail(&batch->job->sink, PS_ROW_HALF_DONE);
}

#endif
