/*
 * Float operators, with PostgreSQL's order (NaN equals itself and is the greatest) and its
 * overflow and underflow errors as undecided.
 *
 * A float4 operation is done in double and rounded. For + - * / that gives the correctly rounded
 * float, because a double has more than twice a float's precision.
 */
#ifndef PENSTOCK_KERNELS_OP_FLOAT_H
#define PENSTOCK_KERNELS_OP_FLOAT_H

#include "kernels/op_int.h"

#define PS_DOUBLE_MAX 1.7976931348623157e308

PS_FN bool is_infinite(double x)
{
    return (x > PS_DOUBLE_MAX) | (x < -PS_DOUBLE_MAX);
}

PS_FN int compare_floats(struct value a, struct value b)
{
    double x = float_of(a);
    double y = float_of(b);
    bool x_nan = x != x;
    bool y_nan = y != y;

    return PS_ORDER(x, y) | (PS_ORDER(x_nan, y_nan) & -(x_nan | y_nan));
}

PS_FN struct value op_cmp_float(const struct operands *in)
{
    return comparison(in, compare_floats(in->a, in->b));
}

PS_SET_OPERATOR(op_in_float, compare_floats)

/* Rounds to the type's width. Infinity and zero are errors unless the inputs explain them. */
PS_FN struct value float_result(const struct operands *in, double exact, bool may_be_infinite,
                                bool may_be_zero)
{
    double result = in->imm == 32 ? (double)(float)exact : exact;

    return float_if((may_be_infinite | !is_infinite(result)) & (may_be_zero | (result != 0)),
                    result);
}

PS_FN struct value op_add_float(const struct operands *in)
{
    double x = float_of(in->a);
    double y = float_of(in->b);
    return float_result(in, x + y, is_infinite(x) | is_infinite(y), true);
}

PS_FN struct value op_sub_float(const struct operands *in)
{
    double x = float_of(in->a);
    double y = float_of(in->b);
    return float_result(in, x - y, is_infinite(x) | is_infinite(y), true);
}

PS_FN struct value op_mul_float(const struct operands *in)
{
    double x = float_of(in->a);
    double y = float_of(in->b);
    return float_result(in, x * y, is_infinite(x) | is_infinite(y), (x == 0) | (y == 0));
}

PS_FN struct value op_div_float(const struct operands *in)
{
    double x = float_of(in->a);
    double y = float_of(in->b);

    if (y == 0)
        return undecided();
    return float_result(in, x / y, is_infinite(x), (x == 0) | is_infinite(y));
}

PS_FN struct value op_neg_float(const struct operands *in)
{
    return int_value(in->a.bits ^ INT64_MIN);
}

PS_FN struct value op_abs_float(const struct operands *in)
{
    return int_value(in->a.bits & INT64_MAX);
}

PS_FN struct value op_fit_float(const struct operands *in)
{
    double x = float_of(in->a);
    return float_result(in, x, is_infinite(x), x == 0);
}

/* Straight to float: going through double would round a bigint twice. */
PS_FN struct value op_int_to_float(const struct operands *in)
{
    return float_if(true, in->imm == 32 ? (double)(float)in->a.bits : (double)in->a.bits);
}

PS_FN struct value op_float_to_int(const struct operands *in)
{
    double whole = PS_MATH(rint, float_of(in->a));

    if (!(whole >= (double)INT64_MIN && whole < -(double)INT64_MIN))
        return undecided();
    return fit_width(in, int_value((int64_t)whole));
}

/* `imm` is an enum ps_rounding. Halves go to the even neighbour. */
PS_FN struct value op_round_float(const struct operands *in)
{
    double x = float_of(in->a);

    return float_if(true, in->imm == PS_NEAREST       ? PS_MATH(rint, x)
                          : in->imm == PS_TOWARD_ZERO ? PS_MATH(trunc, x)
                          : in->imm == PS_DOWN        ? PS_MATH(floor, x)
                                                      : PS_MATH(ceil, x));
}

#endif
