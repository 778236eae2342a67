/*
 * Strings, compared as bytes. The expression compiler uses these only where the collation makes
 * that right. They load eight bytes at a time and ignore those past the end (see PS_READ_SLACK).
 */
#ifndef PENSTOCK_KERNELS_OP_TEXT_H
#define PENSTOCK_KERNELS_OP_TEXT_H

#include "kernels/value.h"

#define EVERY_BYTE 0x0101010101010101u

/* The index of the first byte that differs, or at least `length` if none does. */
PS_FN int32_t first_difference(const uint8_t *a, const uint8_t *b, int32_t length)
{
    for (int32_t i = 0; i < length; i += 8) {
        uint64_t difference = load64(a + i) ^ load64(b + i);

        if (difference)
            return i + PS_LOWEST_BIT(difference) / 8;
    }
    return length;
}

PS_FN int compare_bytes(struct value a, struct value b)
{
    int32_t common = a.aux < b.aux ? a.aux : b.aux;
    int32_t at = first_difference(bytes_of(a), bytes_of(b), common);

    return at < common ? PS_ORDER(bytes_of(a)[at], bytes_of(b)[at]) : PS_ORDER(a.aux, b.aux);
}

PS_FN struct value op_cmp_bytes(const struct operands *in)
{
    return comparison(in, compare_bytes(in->a, in->b));
}

/* For = and <> only. */
PS_FN struct value op_eq_bytes(const struct operands *in)
{
    return comparison(in, in->a.aux != in->b.aux ? PS_LT : compare_bytes(in->a, in->b));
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

PS_FN bool is_plain_in_pattern(uint8_t byte)
{
    return byte != '%' && byte != '_' && byte != '\\';
}

/*
 * Skips text that cannot start a match of the pattern, judging by its first two bytes. In UTF-8 a
 * pattern's first byte never equals one from the middle of a character.
 */
PS_FN const uint8_t *skip_to_candidate(const uint8_t *text, const uint8_t *end,
                                       const uint8_t *pattern, const uint8_t *pattern_end)
{
    if (!is_plain_in_pattern(pattern[0]))
        return text;

    uint64_t first = pattern[0] * EVERY_BYTE;
    uint64_t second = pattern[1] * EVERY_BYTE;
    uint64_t use_second = pattern + 1 < pattern_end && is_plain_in_pattern(pattern[1]) ? ~0ull : 0;

    for (; text < end; text += 8) {
        uint64_t misses = (load64(text) ^ first) | ((load64(text + 1) ^ second) & use_second);
        uint64_t zero_bytes = (misses - EVERY_BYTE) & ~misses & (EVERY_BYTE << 7);

        if (zero_bytes)
            return text + PS_LOWEST_BIT(zero_bytes) / 8;
    }
    return end;
}

/* On a mismatch only the latest % needs to take more text, so there is no recursion. */
PS_FN bool like_matches(struct value subject, struct value wanted, bool utf8)
{
    const uint8_t *text = bytes_of(subject);
    const uint8_t *end = text + subject.aux;
    const uint8_t *pattern = bytes_of(wanted);
    const uint8_t *pattern_end = pattern + wanted.aux;
    const uint8_t *after_wildcard = 0;
    const uint8_t *candidate = 0;

    while (text < end) {
        bool more = pattern < pattern_end;

        if (more && *pattern == '%') {
            if (++pattern == pattern_end)
                return true;
            after_wildcard = pattern;
        } else if (more && *pattern == '_') {
            text = next_character(text, end, utf8);
            pattern++;
            continue;
        } else if (more && *text == pattern[*pattern == '\\']) {
            text++;
            pattern += *pattern == '\\' ? 2 : 1;
            continue;
        } else if (after_wildcard) {
            text = next_character(candidate, end, utf8);
            pattern = after_wildcard;
        } else {
            return false;
        }
        text = candidate = skip_to_candidate(text, end, pattern, pattern_end);
    }
    while (pattern < pattern_end && *pattern == '%')
        pattern++;
    return pattern == pattern_end;
}

/* PostgreSQL raises an error if matching gets as far as such an escape. */
PS_FN bool ends_in_escape(struct value pattern)
{
    int32_t length = pattern.aux;

    while (length > 0 && bytes_of(pattern)[length - 1] == '\\')
        length--;
    return (pattern.aux - length) % 2 != 0;
}

/* LIKE, or with `imm` set NOT LIKE. */
PS_FN struct value op_like(const struct operands *in)
{
    if (ends_in_escape(in->b))
        return undecided();
    return int_value(like_matches(in->a, in->b, in->program->utf8) != (in->imm != 0));
}

#endif
