/*
 * The resident cache, as scans use it: looking pieces up, storing columns, and evicting.
 * protocol/cache.h says when an entry is current. Any thread may call these.
 */
#ifndef PENSTOCK_ENGINE_CACHE_H
#define PENSTOCK_ENGINE_CACHE_H

#include "engine/encode.h"
#include "engine/task.h"

/* Each device's budget, in bytes. */
void cache_start(const uint64_t *budgets);

/*
 * Answers a LOOKUP's outcomes and tuples. Writes a cached_piece to `pieces` for each that is
 * CACHED, gives the task leases on their memory, and returns their number.
 */
uint32_t cache_look_up(struct task *task, uint8_t *pieces);

/* Lists the columns that are worth making from a chunk, and returns their number. */
uint32_t cache_columns_wanted(const struct task *task, uint32_t *columns);

/* Room for a column of a chunk's piece, or NULL if it does not deserve any. */
uint8_t *cache_reserve(const struct task *task, size_t bytes);

/* Takes over the encoding's `data`, which is from cache_reserve(), or NULL to store only the zone.
 */
void cache_store(const struct task *task, uint32_t column, uint32_t rows,
                 const struct encoding *encoding);

#endif
