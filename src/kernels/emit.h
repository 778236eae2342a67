/* The row sink: writes a tuple's needed columns in the format of protocol/result.h. */
#ifndef PENSTOCK_KERNELS_EMIT_H
#define PENSTOCK_KERNELS_EMIT_H

#include "kernels/field.h"

/* More than any result holds. */
#define ROW_DAMAGED (PS_CHUNK_BYTES + 1)

/* Counts all that it is given, and writes only what fits. */
struct writer {
    uint8_t *to;
    uint32_t room;
    uint32_t at;
};

PS_FN void write_zeros_to(struct writer *writer, uint32_t end)
{
    if (end <= writer->room)
        for (uint32_t i = writer->at; i < end; i++)
            writer->to[i] = 0;
    writer->at = end;
}

PS_FN void write_value(struct writer *writer, const struct ps_attribute *attribute,
                       struct stored stored)
{
    /* As in a tuple, a one-byte varlena header is told from padding by being non-zero. */
    if (attribute->length != PS_VARLENA || !(stored.bytes[0] & 1))
        write_zeros_to(writer, align_up(writer->at, attribute->align_mask));
    if (writer->at + stored.length <= writer->room)
        PS_COPY(writer->to + writer->at, stored.bytes, stored.length);
    writer->at += stored.length;
}

/*
 * Returns the row's size, or ROW_DAMAGED. The row is whole at `to` only if its size is within
 * `room`; a room of zero just measures it.
 */
PS_FN uint32_t emit_row(const struct ps_program *program, const uint8_t *pages,
                        const struct tuple *tuple, uint32_t item, bool recheck, uint8_t *to,
                        uint32_t room)
{
    const struct tuple_header *header = tuple_header(pages, tuple->header);
    uint32_t columns = program->output_columns[recheck];
    uint32_t needed = recheck ? PS_OUTPUT_ON_RECHECK : PS_OUTPUT_ALWAYS;
    struct writer writer = {to, room, 0};
    uint32_t cursor = tuple->data;

    write_zeros_to(&writer, PS_ROW_NULLS_OFFSET + (columns + 7) / 8);

    bool header_fits = writer.at <= room;
    if (header_fits) {
        ((struct ps_row_header *)to)->item = (uint16_t)(item + 1);
        ((struct ps_row_header *)to)->recheck = recheck;
    }
    for (uint32_t index = 0, column = 0; column < columns; index++) {
        const struct ps_attribute *attribute = &PS_ATTRIBUTES(program)[index];
        enum presence presence = field_presence(header, index);
        struct stored stored =
            presence == FIELD_STORED
                ? stored_at(pages, cursor, tuple->end, attribute->length, attribute->align_mask)
                : stored_absent(program, attribute, presence);

        if (stored.damaged || writer.at > PS_CHUNK_BYTES)
            return ROW_DAMAGED;
        if (presence == FIELD_STORED)
            cursor = (uint32_t)(stored.bytes - pages) + stored.length;
        if (attribute->output < needed)
            continue;
        if (stored.bytes)
            write_value(&writer, attribute, stored);
        else if (header_fits)
            to[PS_ROW_NULLS_OFFSET + column / 8] |= (uint8_t)(1 << column % 8);
        column++;
    }
    write_zeros_to(&writer, align_up(writer.at, PS_ROW_ALIGN - 1));
    return writer.at < ROW_DAMAGED ? writer.at : ROW_DAMAGED;
}

#endif
