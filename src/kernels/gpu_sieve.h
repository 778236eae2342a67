/*
 * The GPU's sieve: a program's first ranges, and then its first joins' key bitmaps. A thread tests
 * adjacent rows, which it loads together. The interpreter runs the whole program on those that are
 * left, so the sieve keeps any row of which it is in doubt.
 */
#ifndef PENSTOCK_KERNELS_GPU_SIEVE_H
#define PENSTOCK_KERNELS_GPU_SIEVE_H

#include "kernels/gpu_warp.h"
#include "kernels/sieve.h"

#define SIEVE_ROWS 8
#define ALL_ROWS ((1u << SIEVE_ROWS) - 1)
#define SIEVE_RANGES 16

static_assert((SIEVE_ROWS - 1) * sizeof(uint64_t) <= PS_READ_SLACK, "the last rows load together");
static_assert(SIEVE_ROWS * PS_MAX_JOINS <= 64, "one word has the rows that reach each join");

struct range_test {
    struct cached_column column;
    struct stored_bounds bounds;
    int32_t scale; /* that a row must have to be compared; -1 for any */
    bool keep_nulls;
};

/* A block's, for one piece. */
struct sieve {
    struct range_test ranges[SIEVE_RANGES];
    struct key_test keys[PS_MAX_JOINS];
    uint32_t range_count;
    uint32_t key_count;
};

/* Bit i of each stands for a thread's i-th row. */
struct row_flags {
    uint32_t nulls;
    uint32_t doubts;
};

PS_FN uint32_t leading_threads(bool holds)
{
    return PS_LOWEST_BIT(~__ballot_sync(WHOLE_WARP, holds));
}

PS_FN uint32_t prepare_ranges(struct range_test *tests, const struct ps_program *program,
                              const struct cached_column *columns)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program);
    uint32_t at = 2 * warp_lane();
    uint32_t count = leading_threads(warp_lane() < SIEVE_RANGES && starts_range(program, at));

    if (warp_lane() < count) {
        struct bounds bounds = bounds_of(program, steps[at + 1]);
        struct cached_column column = columns[steps[at].slot];
        struct range_test test = {column, stored_bounds_of(&column, bounds),
                                  bounds.scaled ? bounds.scale : -1, bounds.keep_nulls};

        tests[warp_lane()] = test;
    }
    return count;
}

PS_FN uint32_t prepare_keys(struct key_test *tests, const struct ps_program *program,
                            const struct scan_job *job, const struct cached_column *columns,
                            uint32_t first)
{
    uint32_t join = warp_lane();
    bool is_usable = can_test_keys(program, job, first, join);

    if (is_usable)
        tests[join] = key_test_of(program, job, columns, first, join);

    uint32_t exact_joins = leading_threads(is_usable && is_exact(&tests[join]));
    return min32(leading_threads(is_usable), exact_joins + 1);
}

/* For the threads of one warp. */
PS_FN void sieve_prepare(struct sieve *sieve, const struct ps_program *program,
                         const struct scan_job *job, const struct cached_column *columns)
{
    uint32_t ranges = prepare_ranges(sieve->ranges, program, columns);
    uint32_t keys = prepare_keys(sieve->keys, program, job, columns, 2 * ranges);

    if (warp_lane() == 0) {
        sieve->range_count = ranges;
        sieve->key_count = keys;
    }
}

template <typename Stored> struct alignas(sizeof(Stored) == 1 ? SIEVE_ROWS : 16) stored_rows {
    Stored at[SIEVE_ROWS];
};

/* Keeps bit i of `wanted` if `test` holds for the i-th stored number. */
template <typename Stored, typename Test>
PS_FN uint32_t test_stored(const uint8_t *data, uint32_t first, uint32_t wanted, Test test)
{
    stored_rows<Stored> rows = *(const stored_rows<Stored> *)((const Stored *)data + first);
    uint32_t flags = 0;

    for (uint32_t i = 0; i < SIEVE_ROWS; i++)
        flags |= (uint32_t)((wanted >> i & 1) && test(rows.at[i])) << i;
    return flags;
}

template <typename Test>
PS_FN uint32_t test_column(const struct cached_column *column, uint32_t first, uint32_t wanted,
                           Test test)
{
    switch (column->width) {
    case 0:
        return test((uint8_t)0) ? wanted : 0;
    case 1:
        return test_stored<uint8_t>(column->data, first, wanted, test);
    case 2:
        return test_stored<uint16_t>(column->data, first, wanted, test);
    case 4:
        return test_stored<uint32_t>(column->data, first, wanted, test);
    default:
        return test_stored<uint64_t>(column->data, first, wanted, test);
    }
}

PS_FN struct row_flags flag_unusual_rows(const struct cached_column *column, uint32_t first,
                                         int32_t scale)
{
    const uint8_t *states = column->data + column->states;
    struct row_flags flags = {0, scale < 0 || scale == column->scale ? 0 : UINT32_MAX};

    if (column->states) {
        flags.nulls = test_stored<uint8_t>(states, first, ALL_ROWS,
                                           [](uint8_t state) { return (state & 3) == PS_NULL; });
        flags.doubts = test_stored<uint8_t>(states, first, ALL_ROWS, [=](uint8_t state) {
            return state & 3 ? (state & PS_UNDECIDED) != 0 : scale >= 0 && state >> 2 != scale;
        });
    }
    return flags;
}

PS_FN uint32_t rows_inside(const struct range_test *test, uint32_t first)
{
    struct stored_bounds bounds = test->bounds;

    if (bounds.holds_none || bounds.holds_all)
        return -(uint32_t)bounds.holds_all;
    return test_column(&test->column, first, ALL_ROWS, [=](auto number) {
        typedef decltype(number + 0u) Word;
        return (Word)(number - (Word)bounds.first) <= (Word)bounds.span;
    });
}

PS_FN uint32_t rows_with_keys(const struct key_test *test, uint32_t first, uint32_t wanted)
{
    struct key_window window = test->window;
    uint64_t base = (uint64_t)test->column.base;

    return test_column(&test->column, first, wanted, [=](uint64_t number) {
        return may_match(window, (int64_t)(base + number));
    });
}

/*
 * Of the `alive` rows from `first` on, a multiple of SIEVE_ROWS, returns those that are left. It
 * adds the others to the tallies of the stages that they passed.
 */
PS_FN uint32_t sieve_rows(const struct sieve *sieve, uint32_t first, uint32_t alive,
                          uint64_t *tallies)
{
    uint32_t doubts = 0;
    uint64_t arrivals = 0;

    for (uint32_t i = 0; i < sieve->range_count && alive; i++) {
        const struct range_test *test = &sieve->ranges[i];
        struct row_flags flags = flag_unusual_rows(&test->column, first, test->scale);

        alive &= (rows_inside(test, first) & ~flags.nulls) | (test->keep_nulls ? flags.nulls : 0) |
                 flags.doubts;
        doubts |= flags.doubts;
    }
    for (uint32_t i = 0; i < sieve->key_count && alive; i++) {
        struct row_flags flags = flag_unusual_rows(&sieve->keys[i].column, first, -1);

        arrivals |= (uint64_t)alive << i * SIEVE_ROWS;
        doubts |= flags.doubts;
        alive &= rows_with_keys(&sieve->keys[i], first, alive & ~flags.nulls) | doubts;
    }
    for (; arrivals; arrivals >>= SIEVE_ROWS)
        *tallies++ += __popc((uint32_t)arrivals & ALL_ROWS & ~alive);
    return alive;
}

#endif
