/* The CPU's sieve, on a whole piece. It stops before any stage that could leave a row undecided. */
#include "kernels/sieve.h"

/* A stage is run on a column's distinct values if there are at least this many rows. */
#define ROWS_FOR_A_TABLE 128

#define NULL_CODE 256

PS_FN bool states_are_plain(const struct cached_column *column, uint32_t rows, uint32_t scale)
{
    const uint8_t *states = column->data + column->states;
    uint8_t plain = (uint8_t)(scale << 2);
    uint8_t others = 0;

    for (uint32_t row = 0; column->states && row < rows; row++)
        others |= (states[row] != plain) & ((states[row] & 3) != PS_NULL);
    return !others;
}

#define COMPARE_AS(type) \
    FOR_LANES(row, rows) \
    inside[row] = (type)(((const type *)data)[row] - (type)stored.first) <= (type)stored.span

PS_FN void compare_stored(const struct cached_column *column, struct bounds bounds, uint32_t rows,
                          uint8_t *restrict inside)
{
    struct stored_bounds stored = stored_bounds_of(column, bounds);
    const uint8_t *data = column->data;

    if (stored.holds_none || stored.holds_all)
        __builtin_memset(inside, stored.holds_all, rows);
    else if (column->width == 1)
        COMPARE_AS(uint8_t);
    else if (column->width == 2)
        COMPARE_AS(uint16_t);
    else if (column->width == 4)
        COMPARE_AS(uint32_t);
    else
        COMPARE_AS(uint64_t);
}

PS_FN bool flag_range(uint8_t *restrict flags, uint8_t *restrict inside, uint32_t rows,
                      const struct cached_column *column, struct bounds bounds)
{
    const uint8_t *states = column->data + column->states;

    if ((bounds.scaled && column->scale != bounds.scale) ||
        !states_are_plain(column, rows, column->scale))
        return false;
    compare_stored(column, bounds, rows, inside);
    if (column->states)
        FOR_LANES(row, rows)
            flags[row] &= states[row] & PS_NULL ? bounds.keep_nulls : inside[row];
    else
        FOR_LANES(row, rows)
            flags[row] &= inside[row];
    return true;
}

/* The instruction that ends a stage which loads one column and no other, or 0. */
static uint32_t end_of_one_column_stage(const struct ps_program *program, uint32_t first,
                                        uint32_t *slot)
{
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program);

    *slot = UINT32_MAX;
    for (uint32_t at = first; at < program->instruction_count; at++) {
        uint8_t opcode = steps[at].opcode;

        if (opcode == PS_OP_FILTER || opcode == PS_OP_RANGE)
            return *slot == UINT32_MAX ? 0 : at;
        if ((opcode >= PS_OP_JOINED && opcode <= PS_OP_SINK) ||
            (opcode == PS_OP_COLUMN && *slot != UINT32_MAX && *slot != steps[at].slot))
            return 0;
        *slot = opcode == PS_OP_COLUMN ? steps[at].slot : *slot;
    }
    return 0;
}

PS_FN uint32_t code_of(const struct cached_column *column, uint32_t row)
{
    return column->states && (column->data[column->states + row] & PS_NULL) ? NULL_CODE
                                                                            : column->data[row];
}

/* Has the interpreter judge one row for each value of a one-byte column. */
PS_FN bool sieve_by_table(struct survivors *restrict sieve, struct batch *batch,
                          struct cached_column column, uint32_t end)
{
    uint32_t examples[NULL_CODE + 1] = {};
    uint8_t passes[NULL_CODE + 1] = {};
    uint32_t count = sieve->count;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++)
        examples[code_of(&column, sieve->rows[i])] = sieve->rows[i] + 1;
    batch_reset(batch, NULL, batch->columns);
    batch->dense = false;
    for (uint32_t code = 0; code <= NULL_CODE; code++) {
        batch->verdict[code] = ROW_REMOVED;
        batch->row[batch->count] = (uint16_t)code;
        batch->position[batch->count] = examples[code] - 1;
        batch->count += examples[code] != 0;
    }
    cpu_run_steps(batch, sieve->first_step, end + 1);
    for (uint32_t code = 0; code <= NULL_CODE; code++)
        if (batch->verdict[code] & ROW_UNDECIDED)
            return false;
    for (uint32_t lane = 0; lane < batch->count; lane++)
        passes[batch->row[lane]] = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = sieve->rows[i];

        sieve->rows[kept] = row;
        kept += passes[code_of(&column, row)];
    }
    sieve->count = kept;
    return true;
}

/* Callers pass a constant `width`, to get a loop without it. */
PS_FN void sieve_by_keys(struct survivors *restrict sieve, struct key_test test, uint32_t width)
{
    uint32_t count = sieve->count;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = sieve->rows[i];

        sieve->rows[kept] = row;
        kept += may_match(test.window, cached_number(&test.column, width, row));
    }
    sieve->count = kept;
}

/* `first` is the instruction of the first tally, which is already done. */
PS_FN void sieve_by_joins(struct survivors *sieve, struct batch *batch, uint32_t first,
                          uint32_t rows)
{
    for (uint32_t join = 0; can_test_keys(batch->program, batch->job, first, join); join++) {
        struct key_test test = key_test_of(batch->program, batch->job, batch->columns, first, join);
        uint32_t before = sieve->count;

        if (!states_are_plain(&test.column, rows, 0))
            return;
        if (test.column.width == 2)
            sieve_by_keys(sieve, test, 2);
        else if (test.column.width == 4)
            sieve_by_keys(sieve, test, 4);
        else
            sieve_by_keys(sieve, test, test.column.width);
        for (uint32_t passed = 1; passed <= join; passed++)
            batch->registers->tallies[passed] += before - sieve->count;
        /* A NULL's stored number can pass. */
        if (!is_exact(&test) || test.column.states)
            return;
    }
}

PS_FN bool sieve_by_stage(struct survivors *sieve, struct batch *batch, uint32_t rows)
{
    uint32_t slot;
    uint32_t end = end_of_one_column_stage(batch->program, sieve->first_step, &slot);

    if (!end || sieve->count < ROWS_FOR_A_TABLE)
        return false;

    struct cached_column column = batch->columns[slot];
    if (column.width != 1 || !states_are_plain(&column, rows, column.scale) ||
        !sieve_by_table(sieve, batch, column, end))
        return false;
    sieve->first_step = end + 1;
    return true;
}

FOR_EACH_CPU_LEVEL
void cpu_sieve(struct survivors *sieve, struct batch *batch, const struct cached_piece *piece)
{
    const struct ps_program *program = batch->program;
    const struct ps_instruction *steps = PS_INSTRUCTIONS(program);
    uint32_t rows = cached_offsets(&piece->items)[PS_CHUNK_PAGES];
    uint32_t at = 0;

    batch_reset(batch, NULL, piece_columns(piece));
    __builtin_memset(sieve->flags, 1, rows);
    while (starts_range(program, at) &&
           flag_range(sieve->flags, (uint8_t *)sieve->rows, rows, &batch->columns[steps[at].slot],
                      bounds_of(program, steps[at + 1])))
        at += 2;
    sieve->first_step = at;
    sieve->count = cpu_list_flags(sieve->flags, rows, sieve->rows);

    while (sieve_by_stage(sieve, batch, rows))
        ;
    at = sieve->first_step;
    if (at < program->instruction_count && steps[at].opcode == PS_OP_TALLY) {
        batch->registers->tallies[steps[sieve->first_step++].slot] += sieve->count;
        sieve_by_joins(sieve, batch, at, rows);
    }
}
