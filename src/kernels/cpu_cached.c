/* Loading a cached column in a loop for each of its parts. */
#include "kernels/load_cached.h"

/* Callers pass a constant `width`, to get a loop without it. */
PS_FN void load_numbers(const struct batch *batch, struct cached_column column, uint32_t width,
                        int64_t *restrict numbers)
{
    const uint32_t *rows = batch->position;
    uint64_t first = rows[0];
    uint32_t count = batch->count;

    if (batch->dense)
        FOR_LANES(lane, count)
            numbers[lane] = cached_number(&column, width, first + lane);
    else
        FOR_LANES(lane, count)
            numbers[lane] = cached_number(&column, width, rows[lane]);
}

PS_FN void find_strings(const struct batch *batch, struct cached_column column,
                        int64_t *restrict bits, int32_t *restrict lengths)
{
    const uint32_t *offsets = cached_offsets(&column);
    int64_t strings = (int64_t)(uintptr_t)(column.data + column.strings);
    uint32_t count = batch->count;

    if (column.width == 0)
        FOR_LANES(lane, count)
            bits[lane] = batch->position[lane];
    for (uint32_t lane = 0; lane < count; lane++)
        bits[lane] = (int64_t)load64((const uint8_t *)&offsets[bits[lane]]);
    FOR_LANES(lane, count) {
        lengths[lane] = (int32_t)((uint32_t)(bits[lane] >> 32) - (uint32_t)bits[lane]);
        bits[lane] = strings + (uint32_t)bits[lane];
    }
}

PS_FN void load_states(const struct batch *batch, struct cached_column column,
                       uint8_t *restrict states, int32_t *restrict scales)
{
    const uint8_t *stored = column.data + column.states;
    uint32_t count = batch->count;

    if (batch->dense)
        PS_COPY(states, stored + batch->position[0], count);
    else
        FOR_LANES(lane, count)
            states[lane] = stored[batch->position[lane]];
    if (!column.strings)
        FOR_LANES(lane, count)
            scales[lane] = states[lane] >> 2;
    FOR_LANES(lane, count)
        states[lane] &= 3;
}

FOR_EACH_CPU_LEVEL
void cpu_load_cached(struct batch *restrict batch, const struct cached_column *column, uint32_t dst)
{
    int64_t *bits = batch->registers->bits[dst];
    int32_t *aux = batch->registers->aux[dst];
    uint8_t *states = batch->registers->state[dst];
    int32_t scale = column->scale;
    uint32_t count = batch->count;

    if (column->width == 1)
        load_numbers(batch, *column, 1, bits);
    else if (column->width == 2)
        load_numbers(batch, *column, 2, bits);
    else if (column->width == 4)
        load_numbers(batch, *column, 4, bits);
    else if (column->width == 8)
        load_numbers(batch, *column, 8, bits);
    else
        load_numbers(batch, *column, 0, bits);

    if (column->strings)
        find_strings(batch, *column, bits, aux);
    else
        FOR_LANES(lane, count)
            aux[lane] = scale;
    if (column->states)
        load_states(batch, *column, states, aux);
    else
        FOR_LANES(lane, count)
            states[lane] = PS_VALID;
}
