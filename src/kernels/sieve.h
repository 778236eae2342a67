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

/* A key that is more than `span` above `least` has no match. */
struct key_window {
    struct key_bitmap bitmap;
    uint64_t least;
    uint64_t span;
};

/* Removes rows that a join would. Its probe is still to be run on the others. */
struct key_test {
    struct cached_column column;
    struct key_window window;
};

/* From the instruction `first` on, each join that has a test is a tally, a column and a probe. */
PS_FN bool can_test_keys(const struct ps_program *program, const struct scan_job *job,
                         uint32_t first, uint32_t join)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program);
    uint32_t at = first + 3 * join;

    return join < program->join_count && at + 2 < program->instruction_count &&
           steps[at].opcode == PS_OP_TALLY && steps[at + 1].opcode == PS_OP_COLUMN &&
           steps[at + 2].opcode == PS_OP_PROBE && steps[at + 2].slot == join &&
           needs_match(&program->joins[join]) &&
           has_key_bitmap(&program->joins[join], &job->joins[join]);
}

PS_FN struct key_test key_test_of(const struct ps_program *program, const struct scan_job *job,
                                  const struct cached_column *columns, uint32_t first,
                                  uint32_t join)
{
    const struct table *table = &job->joins[join];
    struct key_bitmap bitmap = key_bitmap_of(table);
    struct key_test test = {
        columns[PS_INSTRUCTIONS(program)[first + 3 * join + 1].slot],
        {bitmap, window_start(table), table->counters->keys_collide ? UINT64_MAX : bitmap.mask}};

    return test;
}

/*
 * Whether a row that passes has just one match. A sieve counts the rows that it removes, so only
 * then can it go on to the next join.
 */
PS_FN bool is_exact(const struct key_test *test)
{
    return test->window.span != UINT64_MAX;
}

PS_FN bool may_match(struct key_window window, int64_t key)
{
    return ((uint64_t)key - window.least <= window.span) & may_hold_key(window.bitmap, key);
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
