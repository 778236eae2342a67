/* The proleptic Gregorian calendar from the year 1 on, in days from 2000-01-01. */
#ifndef PENSTOCK_KERNELS_CALENDAR_H
#define PENSTOCK_KERNELS_CALENDAR_H

#include "kernels/value.h"

#define MICROSECONDS_PER_MINUTE INT64_C(60000000)
#define MICROSECONDS_PER_HOUR INT64_C(3600000000)
#define MICROSECONDS_PER_DAY INT64_C(86400000000)
#define UNIX_EPOCH (-10957 * MICROSECONDS_PER_DAY)
#define FIRST_DAY_AD (-730119)

/* The arithmetic starts each year in March, so that a leap day comes last. */
#define MARCH_OF_YEAR_ZERO (-730425)
#define DAYS_PER_400_YEARS 146097
#define DAYS_PER_4_YEARS 1461

struct date {
    int32_t year;
    int32_t month;
    int32_t day;
};

PS_FN int64_t floor_mod(int64_t number, int64_t unit)
{
    int64_t rest = number % unit;

    return rest < 0 ? rest + unit : rest;
}

PS_FN int32_t day_of(int64_t timestamp)
{
    return (int32_t)(timestamp / MICROSECONDS_PER_DAY) - (timestamp % MICROSECONDS_PER_DAY < 0);
}

/* From March on, every five months have 153 days. */
PS_FN int32_t days_before(int32_t months_after_march)
{
    return (153 * months_after_march + 2) / 5;
}

PS_FN int32_t first_of_month(int32_t year, int32_t month)
{
    year -= month < 3;
    return MARCH_OF_YEAR_ZERO + 365 * year + year / 4 - year / 100 + year / 400 +
           days_before((month + 9) % 12);
}

/* Counted in quarter days, centuries and then years are all of one length. */
PS_FN struct date date_of(int32_t day)
{
    uint32_t quarters = 4 * (uint32_t)(day - MARCH_OF_YEAR_ZERO) + 3;
    uint32_t in_century = quarters % DAYS_PER_400_YEARS | 3;
    int32_t year = (int32_t)(quarters / DAYS_PER_400_YEARS * 100 + in_century / DAYS_PER_4_YEARS);
    int32_t in_year = (int32_t)(in_century % DAYS_PER_4_YEARS / 4);
    int32_t months = (5 * in_year + 2) / 153;
    struct date date = {year + (months >= 10), (months + 2) % 12 + 1,
                        in_year - days_before(months) + 1};

    return date;
}

/* The calendar's first day is a Monday. */
PS_FN int32_t days_since_monday(int32_t day)
{
    return (day - FIRST_DAY_AD) % 7;
}

PS_FN int32_t day_of_year(int32_t day)
{
    return day - first_of_month(date_of(day).year, 1) + 1;
}

/* An ISO week belongs to the year of its Thursday. */
PS_FN int32_t date_field(int32_t day, int32_t field)
{
    int32_t thursday = day - days_since_monday(day) + 3;
    struct date date = date_of(field == PS_ISO_YEAR ? thursday : day);

    switch (field) {
    case PS_DAY:
        return date.day;
    case PS_WEEK:
        return (day_of_year(thursday) + 6) / 7;
    case PS_MONTH:
        return date.month;
    case PS_QUARTER:
        return (date.month + 2) / 3;
    case PS_DECADE:
        return date.year / 10;
    case PS_CENTURY:
        return (date.year + 99) / 100;
    case PS_MILLENNIUM:
        return (date.year + 999) / 1000;
    case PS_DAY_OF_WEEK:
        return (days_since_monday(day) + 1) % 7;
    case PS_ISO_DAY_OF_WEEK:
        return days_since_monday(day) + 1;
    case PS_DAY_OF_YEAR:
        return day_of_year(day);
    default:
        return date.year;
    }
}

/* Of the week, month or longer period that a day is in. The first decade starts too early. */
PS_FN int32_t first_day_of(int32_t day, int32_t field)
{
    struct date date = date_of(day);

    switch (field) {
    case PS_WEEK:
        return day - days_since_monday(day);
    case PS_MONTH:
        return day - date.day + 1;
    case PS_QUARTER:
        return first_of_month(date.year, date.month - (date.month - 1) % 3);
    case PS_YEAR:
        return first_of_month(date.year, 1);
    case PS_DECADE:
        return first_of_month(date.year - date.year % 10, 1);
    case PS_CENTURY:
        return first_of_month(date.year - (date.year - 1) % 100, 1);
    case PS_MILLENNIUM:
        return first_of_month(date.year - (date.year - 1) % 1000, 1);
    default:
        return day;
    }
}

/* In microseconds, for a field below a day. */
PS_FN int64_t clock_unit(int32_t field)
{
    return field == PS_HOUR          ? MICROSECONDS_PER_HOUR
           : field == PS_MINUTE      ? MICROSECONDS_PER_MINUTE
           : field == PS_SECOND      ? 1000000
           : field == PS_MILLISECOND ? 1000
                                     : 1;
}

#endif
