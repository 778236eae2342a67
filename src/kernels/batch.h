/*
 * A batch: up to PS_LANES rows and their registers, a column at a time. Stages remove rows and
 * close up the lanes, so rows that an earlier stage removed cost nothing more.
 */
#ifndef PENSTOCK_KERNELS_BATCH_H
#define PENSTOCK_KERNELS_BATCH_H

#include "kernels/cpu.h"

enum verdict {
    ROW_REMOVED,
    ROW_PASSED,
    ROW_UNDECIDED,
};

/* All that instructions index. It is apart so that a GPU can keep the rest in its own registers. */
struct registers {
    int64_t bits[PS_REGISTERS][PS_LANES];
    int32_t aux[PS_REGISTERS][PS_LANES];
    uint8_t state[PS_REGISTERS][PS_LANES];

    /* By join and row: the record that the row is paired with, and the next with its key. */
    uint32_t match[PS_MAX_JOINS][PS_LANES];
    uint32_t next_match[PS_MAX_JOINS][PS_LANES];

    /* Not yet added to the sink's counters. The spare ones keep a CPU's batch aligned. */
    uint64_t tallies[PS_LANES > 1 ? 16 : PS_MAX_JOINS + 1];
};

struct batch {
#ifndef __CUDACC__
    /* In place, or the compiler would load the pointer again after each store to a lane. */
    struct registers registers[1];
#endif

    /* By lane: the tuple's bounds and a cursor into it, or in `position` the cached row. */
    uint32_t position[PS_LANES];
    uint32_t cursor[PS_LANES];
    uint32_t end[PS_LANES];
    uint16_t row[PS_LANES]; /* the lane in which it began */

    /* By row. The rest are for joins: see join.h. */
    uint8_t verdict[PS_LANES];
    uint8_t pinned[PS_LANES];
    uint8_t has_next[PS_LANES];
    uint8_t has_matched[PS_LANES];

#ifdef __CUDACC__
    struct registers *registers;
#endif
    const struct ps_program *program;
    const struct scan_job *job;
    uint64_t *subtotals; /* see sink.h */

    const uint8_t *pages;
    const struct cached_column *columns; /* NULL when the rows are tuples */
    uint32_t count;
    uint32_t cursor_attribute;
    uint32_t first_step; /* the rows have already passed the instructions before it */
    uint64_t stored;     /* of the first 64 attributes, those that every tuple stores */
    bool dense; /* tuples: each stores every attribute; cached rows: they are consecutive */
};

PS_FN void batch_init(struct batch *batch, uint64_t *subtotals, const struct ps_program *program,
                      const struct scan_job *job)
{
    batch->subtotals = subtotals;
    batch->program = program;
    batch->job = job;
}

/* Empties the batch, for rows from one of the two sources. */
PS_FN void batch_reset(struct batch *batch, const uint8_t *pages,
                       const struct cached_column *columns)
{
    batch->pages = pages;
    batch->columns = columns;
    batch->count = 0;
    batch->cursor_attribute = 0;
    batch->first_step = 0;
    batch->stored = UINT64_MAX;
    batch->dense = true;
}

/* Of a batch that is not empty. These two are constants on a GPU, which folds loops and arrays. */
PS_FN uint32_t lane_count(const struct batch *batch)
{
    return PS_LANES == 1 ? 1 : batch->count;
}

PS_FN uint32_t row_of(const struct batch *batch, uint32_t lane)
{
    return PS_LANES == 1 ? 0 : batch->row[lane];
}

PS_FN struct value batch_get(const struct batch *batch, uint32_t reg, uint32_t lane)
{
    const struct registers *registers = batch->registers;

    return make_value(registers->bits[reg][lane], registers->aux[reg][lane],
                      registers->state[reg][lane]);
}

PS_FN void batch_put(struct batch *batch, uint32_t reg, uint32_t lane, struct value value,
                     int value_class)
{
    batch->registers->bits[reg][lane] = value.bits;
    batch->registers->state[reg][lane] = value.state;
    if (value_class != PS_INT && value_class != PS_FLOAT)
        batch->registers->aux[reg][lane] = value.aux;
}

/* PostgreSQL will evaluate the row from the start, so none of it may have reached the sink. */
PS_FN void give_up_row(struct batch *batch, uint32_t row)
{
    batch->verdict[row] |= ROW_UNDECIDED;
    batch->has_next[row] = 0;
}

/* Ends a stage. `outcomes` has an enum verdict for each lane, and only ROW_PASSED stays. */
PS_FN void keep_lanes(struct batch *batch, const uint8_t *outcomes)
{
    uint32_t count = lane_count(batch);
    uint8_t any = 0;
    uint8_t all = ROW_PASSED;

    FOR_LANES(lane, count) {
        any |= outcomes[lane];
        all &= outcomes[lane];
    }
    if (any & ROW_UNDECIDED)
        FOR_LANES(lane, count)
            if (outcomes[lane] & ROW_UNDECIDED)
                give_up_row(batch, row_of(batch, lane));
    if (all)
        return;
    if (count == 1 || !(any & ROW_PASSED))
        batch->count = 0;
    else
        BY_DEVICE(cpu_compact(batch, outcomes), (void)0);
}

PS_FN uint8_t outcome_of(uint8_t state, bool passes)
{
    return state & PS_UNDECIDED ? (uint8_t)ROW_UNDECIDED : (uint8_t)passes;
}

#endif
