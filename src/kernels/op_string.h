/*
 * Strings, compared as bytes. The expression compiler uses these only where the collation makes
 * that right. They load eight bytes at a time and ignore those past the end (see PS_READ_SLACK).
 */
#ifndef PENSTOCK_KERNELS_OP_STRING_H
#define PENSTOCK_KERNELS_OP_STRING_H

#include "kernels/value.h"

#define EVERY_BYTE 0x0101010101010101u

/*
 * The index of the first byte that differs, or at least `length` if none does. The last word of a
 * long string overlaps the one before: in a table, another thread may be writing what follows.
 */
PS_FN int32_t first_difference(const uint8_t *a, const uint8_t *b, int32_t length)
{
    int32_t last = length > 8 ? length - 8 : 0;

    for (int32_t i = 0; i < length; i += 8) {
        int32_t at = i < last ? i : last;
        uint64_t difference = load64(a + at) ^ load64(b + at);

        if (difference)
            return at + PS_LOWEST_BIT(difference) / 8;
    }
    return length;
}

PS_FN int compare_bytes(struct value a, struct value b)
{
    int32_t common = a.aux < b.aux ? a.aux : b.aux;
    int32_t at = first_difference(bytes_of(a), bytes_of(b), common);

    return at < common ? PS_ORDER(bytes_of(a)[at], bytes_of(b)[at]) : PS_ORDER(a.aux, b.aux);
}

PS_FN bool same_bytes(struct value a, struct value b)
{
    return a.aux == b.aux && first_difference(bytes_of(a), bytes_of(b), a.aux) >= a.aux;
}

PS_FN struct value op_cmp_bytes(const struct operands *in)
{
    return comparison(in, compare_bytes(in->a, in->b));
}

/* For = and <> only. */
PS_FN struct value op_eq_bytes(const struct operands *in)
{
    return comparison(in, same_bytes(in->a, in->b) ? PS_EQ : PS_LT);
}

PS_SET_OPERATOR(op_in_bytes, compare_bytes)

/* Drops char(n)'s trailing spaces. */
PS_FN struct value op_trim_padding(const struct operands *in)
{
    struct value text = in->a;

    while (text.aux > 0 && bytes_of(text)[text.aux - 1] == ' ')
        text.aux--;
    return text;
}

PS_FN const uint8_t *next_character(const uint8_t *at, const uint8_t *end, bool utf8)
{
    do
        at++;
    while (utf8 && at < end && (*at & 0xc0) == 0x80);
    return at;
}

/* Whether `a` is in the hashed set `b`. */
PS_RARE_FN struct value op_hashed_bytes(const struct operands *in)
{
    const uint8_t *set = bytes_of(in->b);
    uint64_t bytes = (uint32_t)in->b.aux;
    uint32_t slot_count = bytes >= 4 ? load32(set) : 0;
    uint64_t hash = 0;

    if (4 + 4 * (uint64_t)slot_count > bytes)
        return undecided();
    for (int32_t i = 0; i < in->a.aux; i++)
        hash = PS_HASH_BYTE(hash, bytes_of(in->a)[i]);

    uint32_t slot = PS_HASH_SLOT(hash, slot_count);
    for (uint32_t probes = 0; probes < slot_count; probes++) {
        uint64_t at = load32(set + 4 + 4 * (uint64_t)slot);

        if (at == 0)
            return int_value(false);
        if (at + 4 > bytes || at + 4 + load32(set + at) > bytes)
            break;
        if (same_bytes(in->a, bytes_value(set + at + 4, load32(set + at))))
            return int_value(true);
        slot = slot + 1 < slot_count ? slot + 1 : 0;
    }
    return undecided();
}

/* Below, `imm` has PS_BINARY if the operator counts bytes whatever the encoding. */
PS_FN bool counts_utf8(const struct operands *in)
{
    return in->program->utf8 && !(in->imm & PS_BINARY);
}

PS_FN struct value slice(struct value text, int32_t from, int32_t to)
{
    return bytes_value(bytes_of(text) + from, (uint32_t)(to - from));
}

PS_FN int32_t character_count(struct value text, bool utf8)
{
    int32_t count = text.aux;

    for (int32_t i = 0; utf8 && i < text.aux; i++)
        count -= (bytes_of(text)[i] & 0xc0) == 0x80;
    return count;
}

/* The length in bytes of up to `count` characters. */
PS_FN int32_t prefix_length(struct value text, int64_t count, bool utf8)
{
    const uint8_t *at = bytes_of(text);
    const uint8_t *end = at + text.aux;

    if (count >= text.aux)
        return text.aux;
    if (!utf8)
        return count > 0 ? (int32_t)count : 0;
    for (; count > 0 && at < end; count--)
        at = next_character(at, end, true);
    return (int32_t)(at - bytes_of(text));
}

PS_RARE_FN struct value op_length(const struct operands *in)
{
    return int_value(character_count(in->a, counts_utf8(in)));
}

PS_RARE_FN struct value op_substring(const struct operands *in)
{
    int64_t before = (int64_t)(int32_t)in->b.bits - 1;

    if (in->c.bits < 0)
        return undecided();

    struct value rest = slice(in->a, prefix_length(in->a, before, counts_utf8(in)), in->a.aux);
    return slice(rest, 0,
                 prefix_length(rest, in->c.bits + (before < 0 ? before : 0), counts_utf8(in)));
}

/* left(), or with PS_TRAILING right(). */
PS_RARE_FN struct value op_string_end(const struct operands *in)
{
    bool trailing = in->imm & PS_TRAILING;
    int64_t count = (int32_t)in->b.bits;

    if (count == INT32_MIN) /* releases differ */
        return undecided();

    int64_t before = trailing ? -count : count;
    if ((count < 0) != trailing)
        before += character_count(in->a, counts_utf8(in));

    int32_t cut = prefix_length(in->a, before, counts_utf8(in));
    return trailing ? slice(in->a, cut, in->a.aux) : slice(in->a, 0, cut);
}

/* Drops spaces from the ends that `imm` names. */
PS_RARE_FN struct value op_trim(const struct operands *in)
{
    struct value text = in->imm & PS_TRAILING ? op_trim_padding(in) : in->a;

    while ((in->imm & PS_LEADING) && text.aux > 0 && bytes_of(text)[0] == ' ')
        text = slice(text, 1, text.aux);
    return text;
}

PS_FN bool occurs_at(struct value text, int32_t at, struct value part)
{
    return part.aux <= text.aux - at && same_bytes(slice(text, at, at + part.aux), part);
}

PS_FN struct value op_starts_with(const struct operands *in)
{
    return int_value(occurs_at(in->a, 0, in->b));
}

/* Of `b` in `a`. In UTF-8 a match cannot begin inside a character. */
PS_RARE_FN struct value op_position(const struct operands *in)
{
    for (int32_t at = 0; at <= in->a.aux - in->b.aux; at++)
        if (occurs_at(in->a, at, in->b))
            return int_value(character_count(slice(in->a, 0, at), counts_utf8(in)) + 1);
    return int_value(0);
}

#endif
