/* Integer operators. `imm` is the width of the result type; overflow is undecided. */
#ifndef PENSTOCK_KERNELS_OP_INT_H
#define PENSTOCK_KERNELS_OP_INT_H

#include "kernels/value.h"

PS_FN struct value checked_add(int64_t a, int64_t b)
{
    int64_t sum = (int64_t)((uint64_t)a + (uint64_t)b);
    return int_if(((a ^ sum) & (b ^ sum)) >= 0, sum);
}

PS_FN struct value checked_sub(int64_t a, int64_t b)
{
    int64_t difference = (int64_t)((uint64_t)a - (uint64_t)b);
    return int_if(((a ^ b) & (a ^ difference)) >= 0, difference);
}

PS_FN struct value checked_mul(int64_t a, int64_t b)
{
    __int128 product = (__int128)a * b;
    return int_if(product == (int64_t)product, (int64_t)product);
}

PS_FN struct value checked_abs(int64_t a)
{
    return a < 0 ? checked_sub(0, a) : int_value(a);
}

/*
 * `b` is neither 0 nor -1. Many CPUs divide doubles ten times as fast as 64-bit integers, and up to
 * 2^51 no rounding of a quotient reaches the next whole number.
 */
PS_FN int64_t quotient_of(int64_t a, int64_t b)
{
    bool is_narrow = (uint64_t)((a ^ a >> 63) | (b ^ b >> 63)) >> 51 == 0;

    return PS_LANES > 1 && is_narrow ? (int64_t)((double)a / (double)b) : a / b;
}

PS_FN struct value checked_mod(int64_t a, int64_t b)
{
    if (b == 0)
        return undecided();
    return int_value(b == -1 ? 0 : a - quotient_of(a, b) * b);
}

PS_FN struct value fit_width(const struct operands *in, struct value value)
{
    int64_t overhang = value.bits >> (((uint32_t)in->imm - 1) & 63);

    value.state |= (uint64_t)overhang + 1 > 1 ? PS_UNDECIDED : PS_VALID;
    return value;
}

PS_FN int compare_ints(struct value a, struct value b)
{
    return PS_ORDER(a.bits, b.bits);
}

PS_FN struct value op_cmp_int(const struct operands *in)
{
    return comparison(in, compare_ints(in->a, in->b));
}

PS_SET_OPERATOR(op_in_int, compare_ints)

PS_FN struct value op_add_int(const struct operands *in)
{
    return fit_width(in, checked_add(in->a.bits, in->b.bits));
}

PS_FN struct value op_sub_int(const struct operands *in)
{
    return fit_width(in, checked_sub(in->a.bits, in->b.bits));
}

PS_FN struct value op_mul_int(const struct operands *in)
{
    return fit_width(in, checked_mul(in->a.bits, in->b.bits));
}

PS_FN struct value op_div_int(const struct operands *in)
{
    if (in->b.bits == 0)
        return undecided();
    if (in->b.bits == -1)
        return fit_width(in, checked_sub(0, in->a.bits));
    return int_value(quotient_of(in->a.bits, in->b.bits));
}

PS_FN struct value op_mod_int(const struct operands *in)
{
    return checked_mod(in->a.bits, in->b.bits);
}

PS_FN struct value op_neg_int(const struct operands *in)
{
    return fit_width(in, checked_sub(0, in->a.bits));
}

PS_FN struct value op_abs_int(const struct operands *in)
{
    return fit_width(in, checked_abs(in->a.bits));
}

PS_FN struct value op_fit_int(const struct operands *in)
{
    return fit_width(in, in->a);
}

PS_FN struct value op_unsigned(const struct operands *in)
{
    return int_value((uint32_t)in->a.bits);
}

/* Whether `a` is in the hashed set `b`. */
PS_FN struct value op_hashed_int(const struct operands *in)
{
    const uint8_t *slots = bytes_of(in->b) + 8;
    uint32_t slot_count = in->b.aux > 8 ? (uint32_t)in->b.aux / 8 - 1 : 0;
    uint32_t slot = PS_HASH_SLOT(in->a.bits, slot_count);

    for (uint32_t probes = 0; probes < slot_count; probes++) {
        uint64_t member = load64(slots + 8 * (uint64_t)slot);

        if (member == (uint64_t)in->a.bits || member == load64(bytes_of(in->b)))
            return int_value(member == (uint64_t)in->a.bits);
        slot = slot + 1 < slot_count ? slot + 1 : 0;
    }
    return undecided();
}

PS_FN struct ps_step step_at(struct value table, int32_t index)
{
    const uint8_t *at = bytes_of(table) + index * sizeof(struct ps_step);
    struct ps_step step = {(int64_t)load64(at), (int64_t)load64(at + 8)};

    return step;
}

/* The index of the step that holds from at most `key` until the next one, or -1. */
PS_FN int32_t find_step(struct value table, int64_t key)
{
    int32_t last = table.aux / (int32_t)sizeof(struct ps_step) - 1;
    int32_t index = 0;

    if (last < 1 || key < step_at(table, 0).from || key >= step_at(table, last).from)
        return -1;
    for (int32_t left = last; left > 1; left -= left / 2)
        index += key < step_at(table, index + left / 2).from ? 0 : left / 2;
    return index;
}

/* A label's place in its enum. One that was added after the table was made is undecided. */
PS_RARE_FN struct value op_enum_rank(const struct operands *in)
{
    int64_t label = (uint32_t)in->a.bits;
    int32_t index = find_step(in->b, label);

    if (index < 0)
        return undecided();
    return int_if(step_at(in->b, index).from == label, step_at(in->b, index).value);
}

#endif
