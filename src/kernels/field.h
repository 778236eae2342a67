/* Finding one attribute's stored bytes within a tuple. */
#ifndef PENSTOCK_KERNELS_FIELD_H
#define PENSTOCK_KERNELS_FIELD_H

#include "kernels/page.h"
#include "protocol/program.h"

#define TOAST_POINTER_HEADER 0x01
#define TOAST_POINTER_ON_DISK 18 /* its tag, and also its size with the header */

/* Larger than any tuple: a field of this size is out of bounds wherever it starts. */
#define FIELD_DAMAGED (1u << 30)

struct field {
    uint32_t start;
    uint32_t bytes; /* with the varlena header */
};

enum presence {
    FIELD_STORED,
    FIELD_NULL,
    FIELD_MISSING, /* the tuple is older than the column */
};

PS_FN enum presence field_presence(const struct tuple_header *header, uint32_t attribute)
{
    const uint8_t *stored_bits = (const uint8_t *)header + TUPLE_HEADER_BYTES;

    if (attribute >= tuple_attribute_count(header))
        return FIELD_MISSING;
    if ((header->infomask & TUPLE_HAS_NULLS) && !(stored_bits[attribute / 8] >> attribute % 8 & 1))
        return FIELD_NULL;
    return FIELD_STORED;
}

PS_FN bool is_short_header(uint32_t first_byte)
{
    return (first_byte & 1) && (first_byte != TOAST_POINTER_HEADER);
}

/*
 * The field that follows offset `at`. Once one runs past `end`, so do all after it, and a walk
 * needs to check only the field that it uses.
 */
PS_FN struct field field_at(const uint8_t *base, uint32_t at, uint32_t end, int32_t length,
                            uint32_t align_mask)
{
    struct field field = {align_up(at, align_mask), (uint32_t)length};

    if (length != PS_VARLENA)
        return field;

    at = min32(at, end);
    uint32_t first = base[at];

    if (PS_LIKELY(is_short_header(first))) {
        field.start = at;
        field.bytes = first >> 1;
    } else if (first == TOAST_POINTER_HEADER) {
        field.start = at;
        field.bytes = base[at + 1] == TOAST_POINTER_ON_DISK ? TOAST_POINTER_ON_DISK : FIELD_DAMAGED;
    } else {
        /* A four-byte header, which is always aligned. */
        field.start = align_up(at, align_mask);

        uint32_t header = load32(base + field.start);
        bool sane = !(header & 1) && header >> 2 >= 4 && (first == 0 || field.start == at);
        field.bytes = sane ? header >> 2 : FIELD_DAMAGED;
    }
    return field;
}

/* A stored value; `bytes` is NULL for an SQL NULL. */
struct stored {
    const uint8_t *bytes;
    uint32_t length;
    bool damaged;
};

PS_FN struct stored stored_at(const uint8_t *base, uint32_t at, uint32_t end, int32_t length,
                              uint32_t align_mask)
{
    struct field field = field_at(base, at, end, length, align_mask);
    struct stored stored = {base + field.start, field.bytes, field.start + field.bytes > end};

    return stored;
}

PS_FN struct stored stored_absent(const struct ps_program *program,
                                  const struct ps_attribute *attribute, enum presence presence)
{
    struct stored null = {0, 0, false};

    if (presence == FIELD_NULL || attribute->missing_bytes == 0)
        return null;
    return stored_at((const uint8_t *)program, attribute->missing_offset,
                     attribute->missing_offset + attribute->missing_bytes, attribute->length,
                     attribute->align_mask);
}

#endif
