/* What scans count, for EXPLAIN ANALYZE and for penstock.stats. */
#ifndef PENSTOCK_PG_COUNTERS_H
#define PENSTOCK_PG_COUNTERS_H

#include "postgres.h"

#include "port/atomics.h"

/* Those before PUBLIC_COUNTERS are the columns of penstock.stats, in order. */
typedef enum Counter {
    COUNT_SCANS,
    COUNT_BLOCKS_P2P,
    COUNT_BLOCKS_DIRECT,
    COUNT_BLOCKS_PAGE_CACHE,
    COUNT_BLOCKS_SHARED_BUFFERS,
    COUNT_BLOCKS_CACHED,
    COUNT_BLOCKS_SKIPPED,
    COUNT_ROWS_REMOVED,
    COUNT_ROWS_RECHECKED,
    COUNT_CHUNKS_CPU,
    COUNT_CHUNKS_GPU,
    COUNT_CHUNKS_RETRIED,
    COUNT_ROWS_AGGREGATED,
    PUBLIC_COUNTERS,
    COUNT_PROCESSES = PUBLIC_COUNTERS,
    COUNT_TUPLES, /* visible ones that were examined */
    COUNT_ELAPSED_NS,
    COUNT_WAIT_NS,
    COUNT_READ_NS,
    COUNT_DEVICE_NS,
    ALL_COUNTERS,
} Counter;

typedef struct Counters {
    uint64 of[ALL_COUNTERS];
} Counters;

typedef struct SharedCounters {
    pg_atomic_uint64 of[ALL_COUNTERS];
} SharedCounters;

static inline void shared_counters_init(SharedCounters *shared)
{
    for (int i = 0; i < ALL_COUNTERS; i++)
        pg_atomic_init_u64(&shared->of[i], 0);
}

static inline void shared_counters_add(SharedCounters *shared, const Counters *counters)
{
    for (int i = 0; i < ALL_COUNTERS; i++)
        if (counters->of[i])
            pg_atomic_fetch_add_u64(&shared->of[i], (int64)counters->of[i]);
}

static inline void counters_add_shared(Counters *counters, SharedCounters *shared)
{
    for (int i = 0; i < ALL_COUNTERS; i++)
        counters->of[i] += pg_atomic_read_u64(&shared->of[i]);
}

#endif
