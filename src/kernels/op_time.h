/*
 * Dates (days) and timestamps (microseconds), both counted from 2000-01-01, times and intervals.
 * Whatever needs the calendar or a time zone is undecided before the year 1.
 */
#ifndef PENSTOCK_KERNELS_OP_TIME_H
#define PENSTOCK_KERNELS_OP_TIME_H

#include "kernels/calendar.h"
#include "kernels/op_int.h"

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

PS_FN bool timestamp_is_finite(int64_t timestamp)
{
    return (timestamp > INT64_MIN) & (timestamp < INT64_MAX);
}

PS_FN bool in_calendar(int64_t timestamp)
{
    return timestamp >= FIRST_DAY_AD * MICROSECONDS_PER_DAY &&
           timestamp < (END_OF_TIMESTAMPS - 1) * MICROSECONDS_PER_DAY;
}

PS_FN struct value timestamp_value(int64_t timestamp)
{
    return int_if(in_calendar(timestamp), timestamp);
}

PS_FN struct value checked_timestamp(struct value number)
{
    return number.state ? undecided() : timestamp_value(number.bits);
}

PS_FN struct value op_timestamp_to_date(const struct operands *in)
{
    if (!timestamp_is_finite(in->a.bits))
        return int_value(in->a.bits < 0 ? INT32_MIN : INT32_MAX);
    return int_if(in_calendar(in->a.bits), day_of(in->a.bits));
}

PS_FN struct value op_timestamp_to_time(const struct operands *in)
{
    return timestamp_is_finite(in->a.bits) ? int_value(floor_mod(in->a.bits, MICROSECONDS_PER_DAY))
                                           : null_value();
}

/* The span of the interval between two timestamps or times. */
PS_FN struct value op_time_diff(const struct operands *in)
{
    struct value span = checked_sub(in->a.bits, in->b.bits);

    return timestamp_is_finite(in->a.bits) & timestamp_is_finite(in->b.bits) ? span : undecided();
}

/* A zone is a table of steps, from an instant to the offset east of UTC. */
PS_RARE_FN struct value to_local(struct value instant, struct value zone)
{
    if (instant.state || !timestamp_is_finite(instant.bits))
        return instant;

    int32_t index = in_calendar(instant.bits) ? find_step(zone, instant.bits) : -1;
    if (index < 0)
        return undecided();
    return checked_timestamp(checked_add(instant.bits, step_at(zone, index).value));
}

/*
 * As PostgreSQL does, it considers only the first change after this time yesterday, and reads a
 * skipped time with the offset before the change and a repeated one with the offset after.
 */
PS_RARE_FN struct value from_local(struct value local, struct value zone)
{
    if (local.state || !timestamp_is_finite(local.bits))
        return local;

    int32_t index =
        in_calendar(local.bits) ? find_step(zone, local.bits - MICROSECONDS_PER_DAY) : -1;
    if (index < 0)
        return undecided();

    struct ps_step next = step_at(zone, index + 1);
    struct value after = checked_sub(local.bits, next.value);
    return checked_timestamp(
        after.bits >= next.from ? after : checked_sub(local.bits, step_at(zone, index).value));
}

PS_FN struct value op_to_local(const struct operands *in)
{
    return to_local(in->a, in->b);
}

PS_FN struct value op_from_local(const struct operands *in)
{
    return from_local(in->a, in->b);
}

PS_FN struct value op_date_to_instant(const struct operands *in)
{
    return from_local(op_date_to_timestamp(in), in->b);
}

#define INTERVAL_BYTES 16

struct interval {
    int64_t time;
    int64_t days;
    int64_t months;
    bool usable; /* small enough that no sum of its parts overflows, and so also not infinite */
};

PS_FN bool is_within(int64_t number, int64_t limit)
{
    return number > -limit && number < limit;
}

PS_FN struct interval parse_interval(struct value stored, bool negated)
{
    const uint8_t *bytes = bytes_of(stored);
    struct interval interval = {(int64_t)load64(bytes), (int32_t)load32(bytes + 8),
                                (int32_t)load32(bytes + 12), false};

    interval.usable = stored.aux == INTERVAL_BYTES && is_within(interval.time, (int64_t)1 << 61) &&
                      is_within(interval.days, 1 << 24) && is_within(interval.months, 1 << 20);
    if (negated && interval.usable) {
        interval.time = -interval.time;
        interval.days = -interval.days;
        interval.months = -interval.months;
    }
    return interval;
}

/* What intervals are compared by: microseconds, at 30 days to the month. */
PS_FN struct value op_interval_span(const struct operands *in)
{
    struct interval interval = parse_interval(in->a, false);

    if (!interval.usable)
        return undecided();
    return int_value((interval.months * 30 + interval.days) * MICROSECONDS_PER_DAY + interval.time);
}

PS_RARE_FN struct value move_date(struct value timestamp, int64_t months, int64_t days)
{
    if (timestamp.state || !in_calendar(timestamp.bits))
        return undecided();

    int32_t day = day_of(timestamp.bits);
    int64_t moved = day + days;

    if (months != 0) {
        struct date date = date_of(day);
        int32_t month = date.year * 12 + date.month - 1 + (int32_t)months;

        if (month < 12)
            return undecided();

        int32_t last = first_of_month((month + 1) / 12, (month + 1) % 12 + 1) - 1;
        moved = first_of_month(month / 12, month % 12 + 1) + date.day - 1;
        moved = moved < last ? moved : last;
    }
    if (moved < FIRST_DAY_AD || moved >= END_OF_TIMESTAMPS)
        return undecided();
    return timestamp_value(moved * MICROSECONDS_PER_DAY +
                           floor_mod(timestamp.bits, MICROSECONDS_PER_DAY));
}

PS_FN struct value move_date_in(struct value timestamp, int64_t months, int64_t days,
                                const struct value *zone)
{
    if (months == 0 && days == 0)
        return timestamp;
    if (!zone)
        return move_date(timestamp, months, days);
    return from_local(move_date(to_local(timestamp, *zone), months, days), *zone);
}

/* Months, then days, each on the local clock, and then the time. `imm` may have PS_NEGATED. */
PS_RARE_FN struct value add_interval(const struct operands *in, const struct value *zone)
{
    struct interval interval = parse_interval(in->b, in->imm & PS_NEGATED);

    if (!interval.usable)
        return undecided();
    if (!timestamp_is_finite(in->a.bits))
        return in->a;

    struct value moved =
        move_date_in(move_date_in(in->a, interval.months, 0, zone), 0, interval.days, zone);
    return moved.state ? undecided() : checked_timestamp(checked_add(moved.bits, interval.time));
}

PS_FN struct value op_add_interval(const struct operands *in)
{
    return add_interval(in, 0);
}

PS_FN struct value op_add_interval_zoned(const struct operands *in)
{
    return add_interval(in, &in->c);
}

PS_FN struct value op_time_add_interval(const struct operands *in)
{
    struct interval interval = parse_interval(in->b, in->imm & PS_NEGATED);
    struct value sum = checked_add(in->a.bits, interval.time);

    return int_if(interval.usable && !sum.state, floor_mod(sum.bits, MICROSECONDS_PER_DAY));
}

/* In the rest, `imm` is an enum ps_time_field. */
PS_RARE_FN struct value truncate_timestamp(struct value timestamp, int32_t field)
{
    if (timestamp.state || !timestamp_is_finite(timestamp.bits))
        return timestamp;
    if (!in_calendar(timestamp.bits))
        return undecided();
    if (field < PS_DAY)
        return int_value(timestamp.bits - floor_mod(timestamp.bits, clock_unit(field)));

    int32_t day = first_day_of(day_of(timestamp.bits), field);
    return timestamp_value(day * MICROSECONDS_PER_DAY);
}

PS_FN struct value op_date_trunc(const struct operands *in)
{
    return truncate_timestamp(in->a, in->imm);
}

/* A unit below a day keeps the instant's own offset, even in an hour that happens twice. */
PS_RARE_FN struct value op_date_trunc_zoned(const struct operands *in)
{
    struct value local = to_local(in->a, in->b);
    struct value start = truncate_timestamp(local, in->imm);

    if (in->imm >= PS_DAY || start.state)
        return from_local(start, in->b);
    return int_value(in->a.bits - (local.bits - start.bits));
}

/* A decimal. The moment is a timestamp, or else a time of day or a span. */
PS_RARE_FN struct value time_field(int64_t moment, int32_t field, bool is_time)
{
    int64_t time = is_time ? moment : floor_mod(moment, MICROSECONDS_PER_DAY);

    if (!is_time && !in_calendar(moment))
        return undecided();

    switch (field) {
    case PS_MICROSECOND:
    case PS_MILLISECOND:
    case PS_SECOND:
        return make_value(time % MICROSECONDS_PER_MINUTE, 3 * (field - PS_MICROSECOND), PS_VALID);
    case PS_MINUTE:
        return int_value(time / MICROSECONDS_PER_MINUTE % 60);
    case PS_HOUR:
        return int_value(time / MICROSECONDS_PER_HOUR);
    case PS_EPOCH: {
        struct value since = checked_sub(moment, is_time ? 0 : UNIX_EPOCH);
        return since.state || since.bits == INT64_MAX ? undecided()
                                                      : make_value(since.bits, 6, PS_VALID);
    }
    case PS_WHOLE_EPOCH:
        return int_value(moment / 1000000 - UNIX_EPOCH / 1000000);
    default:
        return int_value(date_field(day_of(moment), field));
    }
}

/* `count` says whether `a` is a time. */
PS_FN struct value op_extract(const struct operands *in)
{
    return time_field(in->a.bits, in->imm, in->count);
}

/* The same steps as PostgreSQL's, so that it rounds alike. */
PS_RARE_FN struct value op_date_part(const struct operands *in)
{
    struct value field = op_extract(in);
    int64_t whole_seconds = field.bits / 1000000;
    double seconds = (double)whole_seconds;
    double fraction = (double)(field.bits % 1000000);
    double number = (double)field.bits;

    if (in->imm == PS_MILLISECOND)
        number = seconds * 1000.0 + fraction / 1000.0;
    else if (in->imm == PS_SECOND)
        number = seconds + fraction / 1000000.0;
    else if (in->imm == PS_EPOCH)
        number /= 1000000.0;
    return float_if(!field.state, number);
}

#endif
