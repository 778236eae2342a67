/*
 * The GPU's sieve: a program's first ranges, and then its first join's key bitmap. A thread tests
 * adjacent rows, which it loads together. The interpreter runs the whole program on those that are
 * left, so the sieve keeps any row of which it is in doubt.
 */
#ifndef PENSTOCK_KERNELS_GPU_SIEVE_H
#define PENSTOCK_KERNELS_GPU_SIEVE_H

#include "kernels/gpu_warp.h"
#include "kernels/sieve.h"

#define SIEVE_ROWS 8
#define SIEVE_RANGES 16

static_assert((SIEVE_ROWS - 1) * sizeof(uint64_t) <= PS_READ_SLACK, "the last rows load together");

struct range_test {
    struct cached_column column;
    struct stored_bounds bounds;
    int32_t scale; /* that a row must have to be compared; -1 for any */
    bool keep_nulls;
};

/* A block's, for one piece. */
struct sieve {
    struct range_test ranges[SIEVE_RANGES];
    uint32_t range_count;
    struct cached_column keys; /* with no `data` if there is no such test */
    struct key_bitmap bitmap;
};

/* Bit i of each stands for a thread's i-th row. */
struct row_flags {
    uint32_t nulls;
    uint32_t doubts;
};

/* For the threads of one warp. */
PS_FN void sieve_prepare(struct sieve *sieve, const struct ps_program *program,
                         const struct scan_job *job, const struct cached_column *columns)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program);
    uint32_t at = 2 * warp_lane();
    uint32_t ranges =
        __ballot_sync(WHOLE_WARP, warp_lane() < SIEVE_RANGES && starts_range(program, at));
    uint32_t count = PS_LOWEST_BIT(~ranges);

    if (warp_lane() < count) {
        struct bounds bounds = bounds_of(program, steps[at + 1]);
        struct cached_column column = columns[steps[at].slot];
        struct range_test test = {column, stored_bounds_of(&column, bounds),
                                  bounds.scaled ? bounds.scale : -1, bounds.keep_nulls};

        sieve->ranges[warp_lane()] = test;
    } else if (warp_lane() == count) {
        sieve->range_count = count;
        sieve->keys.data = NULL;
        if (starts_probe_by_bitmap(program, job, at + 1) && steps[at].opcode == PS_OP_TALLY) {
            sieve->keys = columns[steps[at + 1].slot];
            sieve->bitmap = key_bitmap_of(job->joins);
        }
    }
}

template <typename Stored>
struct alignas(sizeof(Stored) == 1 ? SIEVE_ROWS : 16) stored_rows {
    Stored at[SIEVE_ROWS];
};

/* Sets bit i if `test` holds for the i-th stored number. */
template <typename Stored, typename Test>
PS_FN uint32_t test_stored(const uint8_t *data, uint32_t first, Test test)
{
    stored_rows<Stored> rows = *(const stored_rows<Stored> *)((const Stored *)data + first);
    uint32_t flags = 0;

    for (uint32_t i = 0; i < SIEVE_ROWS; i++)
        flags |= (uint32_t)test(rows.at[i]) << i;
    return flags;
}

template <typename Test>
PS_FN uint32_t test_column(const struct cached_column *column, uint32_t first, Test test)
{
    switch (column->width) {
    case 0:
        return -(uint32_t)test((uint8_t)0);
    case 1:
        return test_stored<uint8_t>(column->data, first, test);
    case 2:
        return test_stored<uint16_t>(column->data, first, test);
    case 4:
        return test_stored<uint32_t>(column->data, first, test);
    default:
        return test_stored<uint64_t>(column->data, first, test);
    }
}

PS_FN struct row_flags flag_unusual_rows(const struct cached_column *column, uint32_t first,
                                         int32_t scale)
{
    const uint8_t *states = column->data + column->states;
    struct row_flags flags = {0, scale < 0 || scale == column->scale ? 0 : UINT32_MAX};

    if (column->states) {
        flags.nulls = test_stored<uint8_t>(states, first,
                                           [](uint8_t state) { return (state & 3) == PS_NULL; });
        flags.doubts = test_stored<uint8_t>(states, first, [=](uint8_t state) {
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
    return test_column(&test->column, first, [=](auto number) {
        typedef decltype(number + 0u) Word;
        return (Word)(number - (Word)bounds.first) <= (Word)bounds.span;
    });
}

/*
 * Of the `alive` rows from `first` on, a multiple of SIEVE_ROWS, returns those that are left. It
 * adds to `unmatched` the ones that passed the filter and not the join.
 */
PS_FN uint32_t sieve_rows(const struct sieve *sieve, uint32_t first, uint32_t alive,
                          uint32_t *unmatched)
{
    uint32_t doubts = 0;

    for (uint32_t i = 0; i < sieve->range_count && alive; i++) {
        const struct range_test *test = &sieve->ranges[i];
        struct row_flags flags = flag_unusual_rows(&test->column, first, test->scale);

        alive &= (rows_inside(test, first) & ~flags.nulls) | (test->keep_nulls ? flags.nulls : 0) |
                 flags.doubts;
        doubts |= flags.doubts;
    }
    if (!sieve->keys.data || !alive)
        return alive;

    struct key_bitmap bitmap = sieve->bitmap;
    uint64_t base = (uint64_t)sieve->keys.base;
    struct row_flags flags = flag_unusual_rows(&sieve->keys, first, -1);
    uint32_t matched = test_column(&sieve->keys, first, [=](uint64_t number) {
        return may_hold_key(bitmap, (int64_t)(base + number));
    });
    uint32_t left = alive & ((matched & ~flags.nulls) | flags.doubts | doubts);

    *unmatched += __popc(alive & ~left);
    return left;
}

#endif
