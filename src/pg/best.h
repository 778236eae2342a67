/* The best N ranks that a top-N has seen, which set its threshold. */
#ifndef PENSTOCK_PG_BEST_H
#define PENSTOCK_PG_BEST_H

#include "pg/pass.h"

typedef struct Best Best;

/* `column` is for sink_rank_record(). */
Best *best_create(Threshold *threshold, int column);

bool threshold_is_descending(const Threshold *threshold);

/* One row has this rank. */
void best_offer(Best *best, int64 rank);

/* N rows have this rank or a better one. */
void best_tighten(Best *best, int64 rank);

/* Tightens the threshold with a harvest's records, and drops those that then fall short of it. */
void best_thin_out(Best *best, Harvest *harvest);

#endif
