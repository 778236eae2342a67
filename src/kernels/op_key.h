/* Operators that prepare a value for an accumulator or a top-N threshold, mostly as an integer. */
#ifndef PENSTOCK_KERNELS_OP_KEY_H
#define PENSTOCK_KERNELS_OP_KEY_H

#include "kernels/op_numeric.h"
#include "protocol/table.h"

/* Of a decimal whose scale is expected to be `imm`. */
PS_FN struct value op_mantissa(const struct operands *in)
{
    return int_if(in->a.aux == in->imm, in->a.bits);
}

/* Ordered as the value is, with its scale in the low bits. */
PS_FN struct value op_decimal_key(const struct operands *in)
{
    if (in->a.aux > PS_KEY_SCALE)
        return undecided();

    __int128 key = at_scale(in->a, PS_KEY_SCALE) * PS_KEY_SCALES + in->a.aux;
    return int_if(key == (int64_t)key, (int64_t)key);
}

/* -0 is left to PostgreSQL, for which it equals 0 but does not print as 0. */
PS_FN struct value op_float_key(const struct operands *in)
{
    double number = float_of(in->a);

    return int_if(in->a.bits != INT64_MIN,
                  number != number ? PS_NAN_KEY : PS_FLOAT_KEY(in->a.bits));
}

/* The first seven bytes: strings that differ later have the same key. */
PS_FN struct value op_bytes_key(const struct operands *in)
{
    int64_t key = 0;

    for (int32_t i = 0; i < 7; i++)
        key = key << 8 | (i < in->a.aux ? bytes_of(in->a)[i] : 0);
    return int_value(key);
}

/* Passes only floats whose sums and squares cannot overflow at width `imm`, nor give -0. */
PS_FN struct value op_summable(const struct operands *in)
{
    double number = float_of(in->a);
    double limit = in->imm == 32 ? 1e25 : 1e140;

    return int_if((number < limit) & (number > -limit) & (in->a.bits != INT64_MIN), in->a.bits);
}

#endif
