/*
 * Exact numerics, in two forms. Stored values of any width, NaN and infinities included, are
 * compared as they are. Arithmetic works on decimals, a 64-bit mantissa with PostgreSQL's display
 * scale; what does not fit one is undecided.
 */
#ifndef PENSTOCK_KERNELS_OP_NUMERIC_H
#define PENSTOCK_KERNELS_OP_NUMERIC_H

#include "kernels/op_int.h"

PS_TABLE int64_t powers_of_ten[PS_MAX_SCALE + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

/* The kinds of numeric, in sort order. */
enum {
    NUMERIC_MINUS_INFINITY = -2,
    NUMERIC_NEGATIVE,
    NUMERIC_ZERO,
    NUMERIC_POSITIVE,
    NUMERIC_INFINITY,
    NUMERIC_NAN,
};

/* A stored numeric: base-10000 digits, the first of them worth 10000^weight. */
struct numeric {
    const uint8_t *digits;
    int32_t digit_count; /* negative if a damaged value ends within its header */
    int32_t weight;
    int32_t scale;
    int32_t kind;
};

PS_FN struct numeric parse_numeric(struct value value)
{
    const uint8_t *stored = bytes_of(value);
    uint32_t header = load16(stored);
    int32_t header_bytes = 2;
    bool negative;
    struct numeric number;

    if (PS_LIKELY(header & 0x8000)) { /* the short format */
        negative = header & 0x2000;
        number.scale = (int32_t)(header >> 7) & 0x3f;
        number.weight = (int32_t)(header & 0x3f) - (int32_t)(header & 0x40);
    } else {
        negative = header & 0x4000;
        number.scale = (int32_t)header & 0x3fff;
        number.weight = (int16_t)load16(stored + 2);
        header_bytes = 4;
    }
    number.digits = stored + header_bytes;
    number.digit_count = (value.aux - header_bytes) >> 1;
    number.kind = negative ? NUMERIC_NEGATIVE : NUMERIC_POSITIVE;
    if (number.digit_count <= 0)
        number.kind = header == 0xc000   ? NUMERIC_NAN
                      : header == 0xd000 ? NUMERIC_INFINITY
                      : header == 0xf000 ? NUMERIC_MINUS_INFINITY
                                         : NUMERIC_ZERO;
    return number;
}

PS_FN int32_t numeric_digit(const struct numeric *number, int32_t index)
{
    return index < number->digit_count ? load16(number->digits + 2 * (int64_t)index) : 0;
}

/* Stored numerics have no leading or trailing zero digits. */
PS_FN int compare_magnitudes(const struct numeric *a, const struct numeric *b)
{
    if (a->weight != b->weight)
        return PS_ORDER(a->weight, b->weight);
    for (int32_t i = 0; i < a->digit_count && i < b->digit_count; i++)
        if (numeric_digit(a, i) != numeric_digit(b, i))
            return PS_ORDER(numeric_digit(a, i), numeric_digit(b, i));
    return PS_ORDER(a->digit_count, b->digit_count);
}

PS_FN int compare_numerics(struct value a, struct value b)
{
    struct numeric x = parse_numeric(a);
    struct numeric y = parse_numeric(b);

    if (x.kind == y.kind && x.kind == NUMERIC_POSITIVE)
        return compare_magnitudes(&x, &y);
    if (x.kind == y.kind && x.kind == NUMERIC_NEGATIVE)
        return compare_magnitudes(&y, &x);
    return PS_ORDER(x.kind, y.kind);
}

/* Passes on what was computed from a stored numeric, unless that is damaged. */
PS_FN struct value if_whole(struct value stored, struct value result)
{
    result.state |= parse_numeric(stored).digit_count < 0 ? PS_UNDECIDED : PS_VALID;
    return result;
}

/* Whether their order is among `outcomes`. */
PS_FN struct value compare_whole(struct value a, struct value b, int outcomes)
{
    return if_whole(a, if_whole(b, int_value((outcomes & compare_numerics(a, b)) != 0)));
}

PS_FN struct value op_cmp_numeric(const struct operands *in)
{
    return compare_whole(in->a, in->b, in->imm);
}

PS_SET_OPERATOR(search_numerics, compare_numerics)

PS_FN struct value op_in_numeric(const struct operands *in)
{
    return if_whole(in->a, search_numerics(in));
}

PS_FN struct value with_scale(struct value mantissa, int32_t scale)
{
    mantissa.aux = scale;
    return mantissa;
}

PS_FN struct value decode_decimal(struct value stored)
{
    if (stored.state)
        return make_value(0, 0, stored.state);

    struct numeric number = parse_numeric(stored);

    if (number.kind < NUMERIC_NEGATIVE || number.kind > NUMERIC_POSITIVE ||
        number.scale > PS_MAX_SCALE || number.weight > 4 || number.digit_count < 0)
        return undecided();

    /* Whole base-10000 digits first, then the leading one to three places of the next. */
    int32_t whole_digits = number.weight + 1 + number.scale / 4;
    int32_t places = number.scale % 4;
    int64_t mantissa = 0;

    for (int32_t i = 0; i < whole_digits; i++) {
        if (mantissa >= INT64_MAX / 10000 - 10)
            return undecided();
        mantissa = mantissa * 10000 + numeric_digit(&number, i);
    }
    int32_t last = whole_digits >= 0 ? numeric_digit(&number, whole_digits) : 0;
    struct value shifted = checked_mul(mantissa, powers_of_ten[places]);
    struct value result = checked_add(shifted.bits, last * (int32_t)powers_of_ten[places] / 10000);

    if (shifted.state | result.state)
        return undecided();
    return make_value(number.kind == NUMERIC_NEGATIVE ? -result.bits : result.bits, number.scale,
                      PS_VALID);
}

PS_FN struct value op_decode_numeric(const struct operands *in)
{
    return decode_decimal(in->a);
}

PS_FN int32_t common_scale(const struct operands *in)
{
    return in->a.aux > in->b.aux ? in->a.aux : in->b.aux;
}

PS_FN __int128 at_scale(struct value decimal, int32_t scale)
{
    return (__int128)decimal.bits * powers_of_ten[scale - decimal.aux];
}

PS_FN struct value narrow_decimal(__int128 mantissa, int32_t scale)
{
    return with_scale(int_if(mantissa == (int64_t)mantissa, (int64_t)mantissa), scale);
}

PS_FN struct value op_cmp_decimal(const struct operands *in)
{
    __int128 x = at_scale(in->a, common_scale(in));
    __int128 y = at_scale(in->b, common_scale(in));
    return comparison(in, PS_ORDER(x, y));
}

PS_FN struct value op_add_decimal(const struct operands *in)
{
    int32_t scale = common_scale(in);
    return narrow_decimal(at_scale(in->a, scale) + at_scale(in->b, scale), scale);
}

PS_FN struct value op_sub_decimal(const struct operands *in)
{
    int32_t scale = common_scale(in);
    return narrow_decimal(at_scale(in->a, scale) - at_scale(in->b, scale), scale);
}

PS_FN struct value op_mul_decimal(const struct operands *in)
{
    int32_t scale = in->a.aux + in->b.aux;

    if (scale > PS_MAX_SCALE)
        return undecided();
    return with_scale(checked_mul(in->a.bits, in->b.bits), scale);
}

PS_FN struct value op_mod_decimal(const struct operands *in)
{
    int32_t scale = common_scale(in);
    struct value x = narrow_decimal(at_scale(in->a, scale), scale);
    struct value y = narrow_decimal(at_scale(in->b, scale), scale);

    return x.state | y.state ? undecided() : with_scale(checked_mod(x.bits, y.bits), scale);
}

PS_FN struct value op_neg_decimal(const struct operands *in)
{
    return with_scale(checked_sub(0, in->a.bits), in->a.aux);
}

PS_FN struct value op_abs_decimal(const struct operands *in)
{
    return with_scale(checked_abs(in->a.bits), in->a.aux);
}

PS_FN struct value op_int_to_decimal(const struct operands *in)
{
    return int_value(in->a.bits);
}

PS_FN __int128 magnitude_of(__int128 x)
{
    return x < 0 ? -x : x;
}

/* `divisor` is positive, and `rounding` an enum ps_rounding. Halves go away from zero. */
PS_FN __int128 divide_rounding(__int128 dividend, int64_t divisor, int rounding)
{
    __int128 quotient = dividend == (int64_t)dividend ? quotient_of((int64_t)dividend, divisor)
                                                      : dividend / divisor;
    __int128 rest = dividend - quotient * divisor;
    bool away = rounding == PS_NEAREST ? 2 * magnitude_of(rest) >= divisor
                : rounding == PS_DOWN  ? rest < 0
                                       : rounding == PS_UP && rest > 0;

    return quotient + (!away ? 0 : dividend < 0 ? -1 : 1);
}

/* An intermediate result that may be too wide for a register. */
struct wide_decimal {
    __int128 mantissa;
    int32_t scale;
    bool exact;
};

PS_FN struct wide_decimal widen(struct value decimal)
{
    struct wide_decimal wide = {decimal.bits, decimal.aux, true};
    return wide;
}

PS_FN struct wide_decimal raise_scale(struct wide_decimal wide, int32_t scale)
{
    while (wide.scale < scale && wide.exact) {
        int32_t places = scale - wide.scale < 4 ? scale - wide.scale : 4;

        wide.exact = magnitude_of(wide.mantissa) >> 112 == 0;
        wide.mantissa *= wide.exact ? powers_of_ten[places] : 1;
        wide.scale += places;
    }
    return wide;
}

PS_RARE_FN struct value round_wide(struct wide_decimal wide, int64_t places, int rounding)
{
    if (!wide.exact || places > PS_MAX_SCALE || places < -PS_MAX_SCALE)
        return undecided();

    int32_t scale = places > 0 ? (int32_t)places : 0;

    /* Only the first digit to go decides these two, so the others can be cut off beforehand. */
    while (wide.scale - places > PS_MAX_SCALE) {
        if (rounding != PS_NEAREST && rounding != PS_TOWARD_ZERO)
            return undecided();
        wide.mantissa = divide_rounding(wide.mantissa, 10, PS_TOWARD_ZERO);
        wide.scale--;
    }
    if (wide.scale > places) {
        wide.mantissa =
            divide_rounding(wide.mantissa, powers_of_ten[wide.scale - places], rounding);
        wide.scale = (int32_t)places;
    }
    wide = raise_scale(wide, scale);
    return wide.exact ? narrow_decimal(wide.mantissa, scale) : undecided();
}

/* To `b` places. `imm` is an enum ps_rounding. */
PS_FN struct value op_round_decimal(const struct operands *in)
{
    return round_wide(widen(in->a), in->b.bits, in->imm);
}

/* The first base-10000 digit of the stored form of a decimal, and its weight. */
PS_FN int64_t leading_digit(struct value decimal, int32_t *weight)
{
    int32_t padding = -decimal.aux & 3;
    uint64_t digits = (uint64_t)magnitude_of(decimal.bits);
    uint64_t last = padding == 0 ? 10000 : padding == 1 ? 1000 : padding == 2 ? 100 : 10;

    *weight = digits == 0 ? 0 : -(decimal.aux + padding) / 4;
    if (digits < last)
        return (int64_t)digits * powers_of_ten[padding];
    for (digits /= last, ++*weight; digits >= 10000; digits /= 10000)
        ++*weight;
    return (int64_t)digits;
}

/* PostgreSQL picks a scale that gives at least 16 digits, so a register would rarely hold this. */
PS_RARE_FN struct wide_decimal divide_decimals(struct value a, struct value b)
{
    int32_t a_weight;
    int32_t b_weight;
    bool smaller = leading_digit(a, &a_weight) <= leading_digit(b, &b_weight);
    int32_t scale = 16 - 4 * (a_weight - b_weight - smaller);

    scale = scale > a.aux ? scale : a.aux;
    scale = scale > b.aux ? scale : b.aux;

    struct wide_decimal result = raise_scale(widen(a), scale + b.aux);
    result.exact = result.exact && b.bits != 0 && b.bits != INT64_MIN;
    result.scale = scale;
    if (result.exact)
        result.mantissa = divide_rounding(b.bits < 0 ? -result.mantissa : result.mantissa,
                                          b.bits < 0 ? -b.bits : b.bits, PS_NEAREST);
    return result;
}

/* Compares a / b with c. */
PS_RARE_FN struct value op_cmp_quotient(const struct operands *in)
{
    struct wide_decimal x = raise_scale(divide_decimals(in->a, in->b), in->c.aux);
    struct wide_decimal y = raise_scale(widen(in->c), x.scale);

    return x.exact && y.exact ? comparison(in, PS_ORDER(x.mantissa, y.mantissa)) : undecided();
}

/* Rounds a / b to `c` places. */
PS_FN struct value op_round_quotient(const struct operands *in)
{
    return round_wide(divide_decimals(in->a, in->b), in->c.bits, in->imm);
}

/* Passes a decimal whose mantissa has at most `imm` digits. */
PS_FN struct value op_fit_decimal(const struct operands *in)
{
    bool fits =
        (uint32_t)in->imm > PS_MAX_SCALE || magnitude_of(in->a.bits) < powers_of_ten[in->imm];

    return fits ? in->a : undecided();
}

PS_FN struct value op_decimal_to_int(const struct operands *in)
{
    return fit_width(in, round_wide(widen(in->a), 0, PS_NEAREST));
}

/* One division of two numbers that the type holds exactly rounds as strtod() does. */
PS_FN struct value op_decimal_to_float(const struct operands *in)
{
    double quotient = (double)in->a.bits / (double)powers_of_ten[in->a.aux];

    if (in->imm == 32)
        return float_if(magnitude_of(in->a.bits) <= 1 << 24 && in->a.aux <= 10, (float)quotient);
    return float_if(magnitude_of(in->a.bits) <= (int64_t)1 << 53, quotient);
}

/* Only the plainest spellings, which every version reads alike: -12 and 3.50. */
PS_RARE_FN struct value parse_decimal(struct value text)
{
    const uint8_t *characters = bytes_of(text);
    int32_t first = text.aux > 0 && characters[0] == '-';
    int32_t scale = 0;
    int64_t mantissa = 0;

    if (text.aux == first || text.aux - first > PS_MAX_SCALE)
        return undecided();
    for (int32_t i = first; i < text.aux; i++) {
        if (characters[i] >= '0' && characters[i] <= '9')
            mantissa = mantissa * 10 + (characters[i] - '0');
        else if (characters[i] == '.' && scale == 0 && i > first && i < text.aux - 1)
            scale = text.aux - 1 - i;
        else
            return undecided();
    }
    if (first && mantissa == 0) /* which a float tells from 0 */
        return undecided();
    return make_value(first ? -mantissa : mantissa, scale, PS_VALID);
}

PS_FN struct value op_parse_decimal(const struct operands *in)
{
    return parse_decimal(in->a);
}

#endif
