/* Dates (days) and timestamps (microseconds), both counted from 2000-01-01. */
#ifndef PENSTOCK_KERNELS_OP_TIME_H
#define PENSTOCK_KERNELS_OP_TIME_H

#include "kernels/op_int.h"

#define MICROSECONDS_PER_DAY 86400000000
#define FIRST_DAY (-2451545)        /* 4714-11-24 BC */
#define END_OF_DATES 2145031949     /* 5874898-01-01 */
#define END_OF_TIMESTAMPS 106751983 /* 294277-01-01, as a date */

PS_FN bool date_is_finite(int64_t date)
{
    return (date > INT32_MIN) & (date < INT32_MAX);
}

/* date + integer, or with `imm` set date - integer. */
PS_FN struct value op_date_add_days(const struct operands *in)
{
    int64_t days = (int32_t)in->b.bits;

    if (!date_is_finite(in->a.bits))
        return in->a;

    int64_t date = in->a.bits + (in->imm ? -days : days);
    return int_if(date >= FIRST_DAY && date < END_OF_DATES, date);
}

PS_FN struct value op_date_diff(const struct operands *in)
{
    if (!date_is_finite(in->a.bits) || !date_is_finite(in->b.bits))
        return undecided();

    int64_t days = in->a.bits - in->b.bits;
    return int_if(days == (int32_t)days, days);
}

PS_FN struct value op_date_to_timestamp(const struct operands *in)
{
    int64_t date = in->a.bits;

    if (!date_is_finite(date))
        return int_value(date < 0 ? INT64_MIN : INT64_MAX);
    if (date < FIRST_DAY || date >= END_OF_TIMESTAMPS)
        return undecided();
    return int_value(date * MICROSECONDS_PER_DAY);
}

#endif
