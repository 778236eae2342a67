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
    int32_t digit_count;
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

PS_FN struct value op_cmp_numeric(const struct operands *in)
{
    return comparison(in, compare_numerics(in->a, in->b));
}

PS_SET_OPERATOR(op_in_numeric, compare_numerics)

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
        number.scale > PS_MAX_SCALE || number.weight > 4)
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

#endif
