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

PS_FN struct value checked_mod(int64_t a, int64_t b)
{
    if (b == 0)
        return undecided();
    return int_value(b == -1 ? 0 : a % b);
}

PS_FN struct value fit_width(const struct operands *in, struct value value)
{
    int64_t overhang = value.bits >> ((in->imm - 1) & 63);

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
    return int_value(in->a.bits / in->b.bits);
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

#endif
