/*
 * The serialized states of PostgreSQL's bigint and numeric sums. The formats are private to the
 * server, and the same from 15 to 18; sql/aggregates.sql has the server read each of them.
 */
#ifndef PENSTOCK_PG_SERIAL_H
#define PENSTOCK_PG_SERIAL_H

#include "postgres.h"

/* The sum of pieces[i] * 2^(32 i), the last of them signed, over 10^scale. */
typedef struct ExactSum {
    const uint64 *pieces;
    int piece_count; /* at most 4 */
    int scale;
    int display_scale;
} ExactSum;

/* Of values, and perhaps their squares. `is_numeric` says that the server keeps it as a numeric. */
Datum serial_state(int64 count, const ExactSum *sums, int sum_count, bool is_numeric);

#endif
