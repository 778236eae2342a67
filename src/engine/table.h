/* The memory of one of protocol/table.h's tables, on any device. */
#ifndef PENSTOCK_ENGINE_TABLE_H
#define PENSTOCK_ENGINE_TABLE_H

#include <pthread.h>

#include "engine/heap.h"
#include "engine/program.h"

/* One allocation: counters, buckets, leftovers, records, strings. */
struct engine_table {
    atomic_uint references;
    struct heap *heap;
    unsigned device;
    size_t bytes;
    struct table view;

    /* See shadow.h. */
    pthread_mutex_t shadow_lock;
    struct engine_table *shadow;
    struct program *filler; /* of the shadow; NULL if that is a copy */
};

/* Its contents are undefined. NULL if the heap is exhausted. */
struct engine_table *table_create(struct heap *heap, unsigned device,
                                  const struct ps_table_shape *shape);
void table_release(struct engine_table *table);

/* Keeps only the first records and strings, unindexed. It overwrites the buffer's pages. */
void table_clear(const struct engine_table *table, struct buffer *buffer, uint32_t records,
                 uint32_t string_bytes);

#endif
