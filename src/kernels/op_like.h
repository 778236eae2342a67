/* LIKE and ILIKE, which also serve as the prefilter of regular expressions. */
#ifndef PENSTOCK_KERNELS_OP_LIKE_H
#define PENSTOCK_KERNELS_OP_LIKE_H

#include "kernels/op_string.h"

#define CASE_BIT 0x20

PS_FN uint8_t folded(uint8_t byte, bool fold)
{
    return fold && byte >= 'A' && byte <= 'Z' ? byte | CASE_BIT : byte;
}

PS_FN bool is_plain_in_pattern(uint8_t byte)
{
    return byte != '%' && byte != '_' && byte != '\\';
}

/*
 * The first of PAIR_WINDOW places at which a byte and the one `gap` after it equal a pair's in the
 * given bits, or PAIR_WINDOW. On x86 the window covers most strings at once, which spares a
 * mispredicted branch.
 */
#if defined(__SSE2__) && !defined(__CUDACC__)
#define PAIR_WINDOW 48

PS_FN uint32_t find_pair(const uint8_t *text, const uint8_t *pair, uint32_t gap, uint8_t first_bits,
                         uint8_t second_bits)
{
    typedef char bytes __attribute__((vector_size(16), aligned(1)));
    uint64_t places = 1ull << PAIR_WINDOW;

    for (uint32_t i = 0; i < PAIR_WINDOW; i += sizeof(bytes)) {
        bytes misses = ((*(const bytes *)(text + i) ^ (char)pair[0]) & (char)first_bits) |
                       ((*(const bytes *)(text + i + gap) ^ (char)pair[gap]) & (char)second_bits);

        places |= (uint64_t)__builtin_ia32_pmovmskb128((bytes)(misses == 0)) << i;
    }
    return (uint32_t)PS_LOWEST_BIT(places);
}
#else
#define PAIR_WINDOW 8

PS_FN uint32_t find_pair(const uint8_t *text, const uint8_t *pair, uint32_t gap, uint8_t first_bits,
                         uint8_t second_bits)
{
    uint64_t misses = ((load64(text) ^ pair[0] * EVERY_BYTE) & first_bits * EVERY_BYTE) |
                      ((load64(text + gap) ^ pair[gap] * EVERY_BYTE) & second_bits * EVERY_BYTE);
    uint64_t zero_bytes = (misses - EVERY_BYTE) & ~misses & (EVERY_BYTE << 7);

    return zero_bytes ? (uint32_t)PS_LOWEST_BIT(zero_bytes) / 8 : PAIR_WINDOW;
}
#endif

/*
 * Skips text that cannot start a match of the pattern, judging by its first two bytes. In UTF-8 a
 * pattern's first byte never equals one from the middle of a character.
 */
PS_FN const uint8_t *skip_to_candidate(const uint8_t *text, const uint8_t *end,
                                       const uint8_t *pattern, const uint8_t *pattern_end,
                                       bool fold)
{
    if (!is_plain_in_pattern(pattern[0]))
        return text;

    bool use_second = pattern + 1 < pattern_end && is_plain_in_pattern(pattern[1]);
    uint8_t significant = fold ? (uint8_t)~CASE_BIT : 0xff;

    for (; text < end; text += PAIR_WINDOW) {
        uint32_t at = find_pair(text, pattern, 1, significant, use_second ? significant : 0);

        if (at < PAIR_WINDOW)
            return text + at;
    }
    return end;
}

/* On a mismatch only the latest % needs to take more text, so there is no recursion. */
PS_FN bool fits_pattern(struct value subject, struct value wanted, bool utf8, bool fold)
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
        } else if (more && folded(*text, fold) == folded(pattern[*pattern == '\\'], fold)) {
            text++;
            pattern += *pattern == '\\' ? 2 : 1;
            continue;
        } else if (after_wildcard) {
            text = next_character(candidate, end, utf8);
            pattern = after_wildcard;
        } else {
            return false;
        }
        text = candidate = skip_to_candidate(text, end, pattern, pattern_end, fold);
    }
    PS_ENDS_SOON
    while (pattern < pattern_end && *pattern == '%')
        pattern++;
    return pattern == pattern_end;
}

PS_FN bool like_matches(struct value subject, struct value wanted, bool utf8)
{
    return fits_pattern(subject, wanted, utf8, false);
}

/* PostgreSQL raises an error if matching gets as far as such an escape. */
PS_FN bool ends_in_escape(struct value pattern)
{
    int32_t length = pattern.aux;

    PS_ENDS_SOON
    while (length > 0 && bytes_of(pattern)[length - 1] == '\\')
        length--;
    return (pattern.aux - length) % 2 != 0;
}

PS_FN struct value like_result(const struct operands *in, bool matches)
{
    return int_if(!(matches && (in->imm & PS_PREFILTER)), matches != !!(in->imm & PS_NEGATED));
}

PS_FN struct value op_like(const struct operands *in)
{
    if (ends_in_escape(in->b))
        return undecided();
    return like_result(in, like_matches(in->a, in->b, counts_utf8(in)));
}

enum repertoire {
    ONLY_ASCII,
    STAYS_NON_ASCII,  /* in lower case, each other character is still one that is not ASCII */
    MAY_BECOME_ASCII, /* U+0130 becomes i, and the Kelvin sign k */
};

PS_FN enum repertoire repertoire_of(struct value text, bool utf8)
{
    enum repertoire repertoire = ONLY_ASCII;

    for (int32_t i = 0; i < text.aux; i++) {
        const uint8_t *at = bytes_of(text) + i;

        if (*at < 0x80) {
            i += load64(at) & EVERY_BYTE << 7 ? 0 : 7;
            continue;
        }
        if (!utf8 || (i + 1 < text.aux && load16(at) == 0xb0c4) ||
            (i + 2 < text.aux && (load32(at) & 0xffffff) == 0xaa84e2))
            return MAY_BECOME_ASCII;
        repertoire = STAYS_NON_ASCII;
    }
    return repertoire;
}

/* Other letters' case does not matter as long as one side has none of them. */
PS_RARE_FN struct value op_ilike(const struct operands *in)
{
    bool utf8 = in->program->utf8;

    if (ends_in_escape(in->b) ||
        (!(in->imm & PS_ASCII_CASE) &&
         repertoire_of(in->a, utf8) + repertoire_of(in->b, utf8) >= MAY_BECOME_ASCII))
        return undecided();
    return like_result(in, fits_pattern(in->a, in->b, utf8, true));
}

#endif
