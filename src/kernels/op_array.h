/*
 * Arrays of one dimension; others are undecided. `count` is the length of an element, which needs
 * no padding, or 0 for strings.
 */
#ifndef PENSTOCK_KERNELS_OP_ARRAY_H
#define PENSTOCK_KERNELS_OP_ARRAY_H

#include "kernels/op_int.h"
#include "kernels/op_string.h"

/* Offsets within a stored array count its varlena header, which a register leaves out. */
#define ARRAY_VARLENA_HEADER 4
#define ARRAY_EMPTY_BYTES 12
#define ARRAY_HEADER_BYTES 20

#define MAX_ELEMENT_PAIRS (1 << 16)

/* A cursor over the elements. */
struct array {
    struct value stored;
    uint32_t element_length;
    int32_t count; /* -1 if it cannot be read */
    int32_t lower_bound;
    bool has_nulls;
    int32_t index;
    uint32_t at;
};

PS_FN struct array open_array(struct value stored, uint32_t element_length)
{
    const uint8_t *bytes = bytes_of(stored);
    struct array array = {stored, element_length, -1, 1, false, 0, ARRAY_HEADER_BYTES};

    if (stored.aux >= ARRAY_EMPTY_BYTES && load32(bytes) == 0)
        array.count = 0;
    if (stored.aux < ARRAY_HEADER_BYTES || load32(bytes) != 1)
        return array;

    uint32_t data_offset = load32(bytes + 4);
    uint32_t count = load32(bytes + 12);
    uint32_t room = (uint32_t)stored.aux - ARRAY_HEADER_BYTES;

    array.lower_bound = (int32_t)load32(bytes + 16);
    array.has_nulls = data_offset != 0;
    if (array.has_nulls)
        array.at = data_offset - ARRAY_VARLENA_HEADER;
    if (count > 0 && (array.has_nulls ? (count - 1) / 8 : count - 1) < room)
        array.count = (int32_t)count;
    return array;
}

/* As bytes. Call it at most `count` times. */
PS_FN struct value next_element(struct array *array)
{
    const uint8_t *bytes = bytes_of(array->stored);
    uint32_t end = (uint32_t)array->stored.aux;
    int32_t index = array->index++;
    uint32_t length = array->element_length;
    uint32_t header = length ? 0 : 4;

    if (array->has_nulls && !(bytes[ARRAY_HEADER_BYTES + index / 8] >> index % 8 & 1))
        return null_value();
    if (array->at >= end)
        return undecided();

    const uint8_t *element = bytes + array->at;
    if (header)
        length = *element & 3 ? 0 : load32(element) >> 2;
    if (length < header || length > end - array->at)
        return undecided();
    array->at += header ? align_up(length, 3) : length;
    return bytes_value(element + header, length - header);
}

/* Extended as a column of the type is. */
PS_FN struct value element_as_int(struct value element)
{
    if (element.state || element.aux == 0)
        return element.state ? element : undecided();

    uint64_t word = load64(bytes_of(element));
    return int_value(element.aux == 8   ? (int64_t)word
                     : element.aux == 4 ? (int32_t)word
                     : element.aux == 2 ? (int16_t)word
                                        : (uint8_t)word);
}

/* Whether `a` compares as `imm` says with any element of `b`. With none it is false, even of NULL.
 */
PS_RARE_FN struct value any_element(const struct operands *in, bool as_int)
{
    if (in->b.state || (in->a.state & PS_UNDECIDED))
        return make_value(0, 0, in->a.state | in->b.state);

    struct array array = open_array(in->b, in->count);
    uint8_t doubt = PS_VALID;

    if (array.count <= 0)
        return int_if(array.count == 0, false);
    if (in->a.state)
        return null_value();
    while (array.index < array.count && !(doubt & PS_UNDECIDED)) {
        struct value element = next_element(&array);

        element = as_int ? element_as_int(element) : element;
        doubt |= element.state;
        if (!element.state &&
            (in->imm & (as_int ? compare_ints(in->a, element) : compare_bytes(in->a, element))))
            return int_value(true);
    }
    return make_value(false, 0, doubt);
}

PS_FN struct value op_any_int(const struct operands *in)
{
    return any_element(in, true);
}

PS_FN struct value op_any_bytes(const struct operands *in)
{
    return any_element(in, false);
}

PS_FN struct value has_element(struct array array, struct value wanted)
{
    while (array.index < array.count) {
        struct value element = next_element(&array);

        if ((element.state | wanted.state) & PS_UNDECIDED)
            return undecided();
        if (!element.state && !wanted.state && same_bytes(element, wanted))
            return int_value(true);
    }
    return int_value(false);
}

/* Whether all the elements of `b` are in `a`. `imm` may have PS_SWAPPED and PS_ANY_OF. */
PS_RARE_FN struct value op_array_contains(const struct operands *in)
{
    struct array have = open_array(in->imm & PS_SWAPPED ? in->b : in->a, in->count);
    struct array want = open_array(in->imm & PS_SWAPPED ? in->a : in->b, in->count);
    bool any = in->imm & PS_ANY_OF;

    if (have.count < 0 || want.count < 0 || (int64_t)have.count * want.count > MAX_ELEMENT_PAIRS)
        return undecided();
    while (want.index < want.count) {
        struct value found = has_element(have, next_element(&want));

        if (found.state || (found.bits != 0) == any)
            return found;
    }
    return int_value(!any);
}

/* For = and <>, under which NULL elements are equal. */
PS_RARE_FN struct value op_eq_array(const struct operands *in)
{
    struct array a = open_array(in->a, in->count);
    struct array b = open_array(in->b, in->count);
    bool equal = a.count == b.count && a.lower_bound == b.lower_bound;

    if (a.count < 0 || b.count < 0)
        return undecided();
    while (equal && a.index < a.count) {
        struct value x = next_element(&a);
        struct value y = next_element(&b);

        if ((x.state | y.state) & PS_UNDECIDED)
            return undecided();
        equal = x.state == y.state && (x.state || same_bytes(x, y));
    }
    return comparison(in, equal ? PS_EQ : PS_LT);
}

PS_RARE_FN struct value op_subscript_bytes(const struct operands *in)
{
    struct array array = open_array(in->a, in->count);
    int64_t index = (int64_t)(int32_t)in->b.bits - array.lower_bound;
    struct value element = array.count < 0 ? undecided() : null_value();

    while (index < array.count && array.index <= index && element.state != PS_UNDECIDED)
        element = next_element(&array);
    return element;
}

PS_FN struct value op_subscript_int(const struct operands *in)
{
    return element_as_int(op_subscript_bytes(in));
}

PS_RARE_FN struct value op_cardinality(const struct operands *in)
{
    int32_t count = open_array(in->a, 0).count;

    return int_if(count >= 0, count);
}

/* Of dimension `b`. */
PS_FN struct value op_array_length(const struct operands *in)
{
    struct value count = op_cardinality(in);

    return !count.state && (count.bits == 0 || in->b.bits != 1) ? null_value() : count;
}

#endif
