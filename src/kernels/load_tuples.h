/*
 * Loading a column from heap tuples. Each lane has a cursor into its tuple, and all cursors are at
 * the same attribute; a column is found by moving them forward.
 */
#ifndef PENSTOCK_KERNELS_LOAD_TUPLES_H
#define PENSTOCK_KERNELS_LOAD_TUPLES_H

#include "kernels/batch.h"
#include "kernels/field.h"
#include "kernels/op_numeric.h"

/* A bit for each of 64 attributes from `first` on. Those past the tuple's last mean nothing. */
PS_FN uint64_t stored_attributes(const struct tuple_header *header, uint32_t first)
{
    uint32_t has_nulls = header->infomask & TUPLE_HAS_NULLS;

    return load64((const uint8_t *)header + TUPLE_HEADER_BYTES + first / 8 * has_nulls) |
           ((uint64_t)has_nulls - 1);
}

/* Whether every tuple is known to store an attribute. A GPU's threads keep to one loop. */
PS_FN bool all_store(const struct batch *batch, uint32_t index)
{
    return PS_LANES > 1 && (batch->dense || (index < 64 && batch->stored >> index & 1));
}

PS_FN void batch_set_lane(struct batch *batch, uint32_t lane, const struct tuple *tuple)
{
    batch->position[lane] = tuple->header;
    batch->cursor[lane] = tuple->data;
    batch->end[lane] = tuple->end;
}

PS_FN void skip_attribute(struct batch *batch, uint32_t index)
{
    int32_t length = PS_ATTRIBUTES(batch->program)[index].length;
    uint32_t align_mask = PS_ATTRIBUTES(batch->program)[index].align_mask;
    const uint8_t *pages = batch->pages;
    uint32_t count = batch->count;

    FOR_LANES(lane, count) {
        if (field_presence(tuple_header(pages, batch->position[lane]), index) == FIELD_STORED) {
            struct field field =
                field_at(pages, batch->cursor[lane], batch->end[lane], length, align_mask);

            batch->cursor[lane] = field.start + field.bytes;
        }
    }
}

PS_FN void advance_cursors(struct batch *batch, uint32_t index)
{
    for (; batch->cursor_attribute < index; batch->cursor_attribute++)
        skip_attribute(batch, batch->cursor_attribute);
}

PS_FN void seek_attribute(struct batch *batch, uint32_t index)
{
    if (index < batch->cursor_attribute) {
        const uint8_t *pages = batch->pages;
        uint32_t count = batch->count;

        FOR_LANES(lane, count) {
            uint32_t header = batch->position[lane];
            batch->cursor[lane] = header + tuple_header(pages, header)->data_offset;
        }
        batch->cursor_attribute = 0;
    }
    BY_DEVICE(cpu_advance_cursors(batch, index), advance_cursors(batch, index));
}

/* Compressed and out-of-line values are undecided. */
PS_FN struct value decode_varlena(struct stored stored)
{
    uint8_t first = stored.bytes[0];

    if (PS_LIKELY(is_short_header(first)))
        return bytes_value(stored.bytes + 1, stored.length - 1);
    return first & 3 ? undecided() : bytes_value(stored.bytes + 4, stored.length - 4);
}

/* The validator has checked that a fixed-length value is aligned for its loads. */
PS_FN struct value decode_stored(struct stored stored, int32_t length, int value_class)
{
    if (stored.damaged)
        return undecided();
    if (value_class == PS_NONE)
        return int_value(0);
    if (value_class == PS_DECIMAL)
        return decode_decimal(decode_varlena(stored));
    if (length == PS_VARLENA)
        return decode_varlena(stored);
    if (value_class == PS_BYTES)
        return bytes_value(stored.bytes, stored.length);
    if (length == 8)
        return int_value(*(const int64_t *)stored.bytes);
    if (value_class == PS_FLOAT)
        return float_if(true, *(const float *)stored.bytes);
    if (length == 4)
        return int_value(*(const int32_t *)stored.bytes);
    return int_value(length == 2 ? *(const int16_t *)stored.bytes : *stored.bytes);
}

PS_FN void load_lanes(struct batch *batch, uint32_t index, uint32_t dst, int32_t length,
                      int value_class, bool dense)
{
    const struct ps_attribute *attribute = &PS_ATTRIBUTES(batch->program)[index];
    const uint8_t *pages = batch->pages;
    uint32_t align_mask = attribute->align_mask;
    uint32_t count = batch->count;

    FOR_LANES(lane, count) {
        enum presence presence =
            dense ? FIELD_STORED
                  : field_presence(tuple_header(pages, batch->position[lane]), index);
        struct value value;

        if (presence == FIELD_STORED) {
            value = decode_stored(
                stored_at(pages, batch->cursor[lane], batch->end[lane], length, align_mask), length,
                value_class);
        } else {
            struct stored stored = stored_absent(batch->program, attribute, presence);
            value = stored.bytes ? decode_stored(stored, length, value_class) : null_value();
        }
        batch_put(batch, dst, lane, value, value_class);
    }
}

PS_FN void load_from_tuples(struct batch *batch, uint32_t index, uint32_t dst, int value_class)
{
    int32_t length = PS_ATTRIBUTES(batch->program)[index].length;
    bool dense = all_store(batch, index);

    seek_attribute(batch, index);
    if (dense && value_class == PS_DECIMAL)
        BY_DEVICE(cpu_load_decimals(batch, index, dst), (void)0);
    else if (dense && value_class == PS_INT && length == 4)
        load_lanes(batch, index, dst, 4, PS_INT, true);
    else if (dense && (value_class == PS_INT || value_class == PS_FLOAT) && length == 8)
        load_lanes(batch, index, dst, 8, PS_INT, true);
    else if (dense && value_class != PS_NONE && length == PS_VARLENA)
        load_lanes(batch, index, dst, PS_VARLENA, PS_BYTES, true);
    else
        load_lanes(batch, index, dst, length, value_class, false);
}

#endif
