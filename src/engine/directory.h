/* The resident cache's directory, for cache.c and inventory.c alone. Its lock guards all of it. */
#ifndef PENSTOCK_ENGINE_DIRECTORY_H
#define PENSTOCK_ENGINE_DIRECTORY_H

#include "engine/encode.h"
#include "engine/task.h"

#define REGION_BUCKETS 4096

struct entry {
    uint64_t stored_ns; /* 0 if there is nothing */
    struct zone zone;
    uint32_t bytes;              /* that the values need; 0 if they cannot be cached */
    struct cached_column values; /* with no `data` unless they are resident */
};

/* The values follow from a tuple's bytes by these alone: the SQL type does not matter. */
struct column_key {
    uint32_t attribute; /* from 1; 0 for the rows' positions */
    uint32_t value_class;
    int32_t length;
    uint32_t missing_bytes;
};

struct column {
    LIST_ENTRY(column) sibling;
    TAILQ_ENTRY(column) recency; /* while any values are resident */
    struct region *region;
    struct column_key key;
    uint8_t *missing;
    uint64_t used_ns;
    struct lease *lease;
    struct ps_cache_entry total; /* of the entries: every plan asks */
    struct entry entries[];
};

struct piece {
    struct ps_block_mask mask;
    uint32_t blocks; /* in the mask */
    uint32_t rows;
    uint64_t used_ns;
    uint64_t previous_use_ns;
};

struct region {
    LIST_ENTRY(region) neighbour;
    TAILQ_ENTRY(region) recency;
    LIST_HEAD(, column) columns;
    struct ps_cache_key key;
    uint32_t number;
    unsigned device;
    uint32_t piece_count;
    struct piece pieces[];
};

struct directory {
    pthread_mutex_t lock;
    LIST_HEAD(, region) buckets[REGION_BUCKETS];
    TAILQ_HEAD(, region) regions; /* least recently used first, as are the columns */
    uint64_t directory_bytes;
    struct {
        struct heap *heap;
        uint64_t budget;
        uint64_t resident_bytes;
        TAILQ_HEAD(, column) columns;
    } on[PS_MAX_DEVICES];
};

extern struct directory cache;

static inline bool same_file(const struct ps_file *a, const struct ps_file *b)
{
    return a->number == b->number && a->database == b->database && a->tablespace == b->tablespace;
}

/* The one with the request's first block, or NULL. It may be out of date. */
struct region *find_region(const struct ps_request *request);

void drop_region(struct region *region);

#endif
