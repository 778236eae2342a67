/* Conversions between Datums and what a device's registers hold. `length` is the type's typlen. */
#ifndef PENSTOCK_PG_VALUES_H
#define PENSTOCK_PG_VALUES_H

#include "postgres.h"

#include "protocol/operators.h"

typedef struct Bytes {
    const char *data;
    int length;
} Bytes;

int64 value_as_int(Datum datum, int length);
double value_as_float(Datum datum, int length);

/* Detoasts. `unpadded` drops char(n)'s trailing spaces. */
Bytes value_as_bytes(Datum datum, int length, bool unpadded);

/* False if the numeric does not fit a decimal. */
bool value_as_decimal(Datum numeric, int64 *mantissa, int32 *scale);

/* For any class but the two of strings. */
Datum value_from_word(enum ps_class value_class, int64 bits, int32 scale, int length);
Datum value_from_bytes(Bytes bytes, int length);

#endif
