/* Loading a column from a cached piece. */
#ifndef PENSTOCK_KERNELS_LOAD_CACHED_H
#define PENSTOCK_KERNELS_LOAD_CACHED_H

#include "kernels/batch.h"

PS_FN int64_t cached_number(const struct cached_column *column, uint32_t width, uint64_t row)
{
    const uint8_t *data = column->data;
    uint64_t stored = width == 1   ? data[row]
                      : width == 2 ? ((const uint16_t *)data)[row]
                      : width == 4 ? ((const uint32_t *)data)[row]
                      : width == 8 ? ((const uint64_t *)data)[row]
                                   : 0;

    return (int64_t)((uint64_t)column->base + stored);
}

PS_FN const uint32_t *cached_offsets(const struct cached_column *column)
{
    return (const uint32_t *)(column->data + column->offsets);
}

PS_FN struct value cached_value(const struct cached_column *column, uint32_t row)
{
    struct value value =
        make_value(cached_number(column, column->width, row), column->scale, PS_VALID);

    if (column->strings) {
        const uint32_t *bounds = cached_offsets(column) + (column->width ? value.bits : row);

        value = bytes_value(column->data + column->strings + bounds[0], bounds[1] - bounds[0]);
    }
    if (column->states) {
        uint8_t state = column->data[column->states + row];

        value.state = state & 3;
        value.aux = column->strings ? value.aux : state >> 2;
    }
    return value;
}

PS_FN void load_from_cache(struct batch *batch, uint32_t slot, uint32_t dst)
{
    struct cached_column column = batch->columns[slot];

    BY_DEVICE(cpu_load_cached(batch, &column, dst),
              batch_put(batch, dst, 0, cached_value(&column, batch->position[0]), PS_SAME));
}

PS_FN const struct cached_column *piece_columns(const struct cached_piece *piece)
{
    return (const struct cached_column *)(piece + 1);
}

PS_FN uint32_t page_of_row(const struct cached_piece *piece, uint32_t row)
{
    const uint32_t *page_rows = cached_offsets(&piece->items);
    uint32_t page = 0;

    for (uint32_t step = PS_CHUNK_PAGES / 2; step > 0; step /= 2)
        page += page_rows[page + step] <= row ? step : 0;
    return page;
}

/* In the form of a table's leftovers. */
PS_FN uint64_t place_of_row(const struct cached_piece *piece, uint32_t row)
{
    return (uint64_t)(piece->first_block + page_of_row(piece, row)) << 16 |
           (uint64_t)cached_number(&piece->items, piece->items.width, row);
}

#endif
