/*
 * Built-in aggregates as accumulators. Their words become the partial states that a stock Finalize
 * Aggregate combines, so a group may reach it in any number of parts.
 */
#ifndef PENSTOCK_PG_AGGREGATE_H
#define PENSTOCK_PG_AGGREGATE_H

#include "pg/sink.h"

typedef struct Aggregate Aggregate;

/* Adds its accumulators to a sink; NULL if it is not offloaded. `siblings` has the other Aggrefs.
 */
Aggregate *aggregate_create(Sink *sink, const Aggref *call, const List *siblings);

Datum aggregate_state(const Aggregate *aggregate, const uint64 *words, bool *is_null);

/* An integer that never orders against the final value. False if that is NULL, or there is none. */
bool aggregate_rank(const Aggregate *aggregate, const uint64 *words, int64 *rank);

/* The scale at which a rank is the final value's mantissa, or -1 if there are no ranks. */
int aggregate_rank_scale(const Aggregate *aggregate);

/* False if rounding may have spoiled the words, which fewer rows at a time would mend. */
bool aggregate_is_precise(const Aggregate *aggregate, const uint64 *words);

/* Whether duplicate input rows make no difference to it. */
bool aggregate_ignores_duplicates(const Aggref *call);

#endif
