/*
 * What both devices' sieves need. A sieve runs a program's first stages on a cached piece in its
 * stored form, so that the interpreter gets only the rows that are left.
 */
#ifndef PENSTOCK_KERNELS_SIEVE_H
#define PENSTOCK_KERNELS_SIEVE_H

#include "kernels/evaluate.h"

PS_FN bool starts_range(const struct ps_program *program, uint32_t at)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program) + at;

    return at + 1 < program->instruction_count && steps[0].opcode == PS_OP_COLUMN &&
           steps[1].opcode == PS_OP_RANGE && steps[1].args[0] == steps[0].dst;
}

/* Whether a join comes next, and removes a row whose column is not in its key bitmap. */
PS_FN bool starts_probe_by_bitmap(const struct ps_program *program, const struct scan_job *job,
                                  uint32_t at, uint32_t join)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program) + at;

    return at + 1 < program->instruction_count && steps[0].opcode == PS_OP_COLUMN &&
           steps[1].opcode == PS_OP_PROBE && steps[1].slot == join &&
           needs_match(&program->joins[join]) &&
           has_key_bitmap(&program->joins[join], &job->joins[join]);
}

/* A range, moved to meet a column's stored numbers: from `first` to `first + span`. */
struct stored_bounds {
    uint64_t first;
    uint64_t span;
    bool holds_none;
    bool holds_all;
};

PS_FN struct stored_bounds stored_bounds_of(const struct cached_column *column,
                                            struct bounds bounds)
{
    __int128 most = ((__int128)1 << 8 * column->width) - 1;
    __int128 low = (__int128)bounds.low - column->base;
    __int128 high = (__int128)bounds.high - column->base;

    low = low < 0 ? 0 : low;
    high = high > most ? most : high;

    struct stored_bounds stored = {(uint64_t)low, (uint64_t)(high - low), low > high,
                                   high - low == most};
    return stored;
}

#endif
