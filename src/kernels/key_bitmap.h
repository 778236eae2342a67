/*
 * A join's table with one key has, after its buckets, as many words for a bitmap of the integer keys
 * that it holds, taken modulo the bitmap's size. Keys that lie close together make that exact, and
 * small enough to stay in a processor's cache.
 */
#ifndef PENSTOCK_KERNELS_KEY_BITMAP_H
#define PENSTOCK_KERNELS_KEY_BITMAP_H

#include "kernels/atomic.h"
#include "kernels/job.h"

struct key_bitmap {
    uint32_t *words;
    uint64_t mask;
};

PS_FN struct key_bitmap key_bitmap_of(const struct table *table)
{
    uint64_t words = (uint64_t)table->bucket_mask + 1;
    struct key_bitmap bitmap = {table->buckets + words, words * 32 - 1};

    return bitmap;
}

PS_FN void add_key(struct key_bitmap bitmap, int64_t key)
{
    atomic_or32(&bitmap.words[((uint64_t)key & bitmap.mask) / 32], 1u << (uint64_t)key % 32);
}

PS_FN bool may_hold_key(struct key_bitmap bitmap, int64_t key)
{
    return bitmap.words[((uint64_t)key & bitmap.mask) / 32] >> (uint64_t)key % 32 & 1;
}

PS_FN bool has_key_bitmap(const struct ps_join *join, const struct table *table)
{
    return HAS_KEY_BITMAP(&table->shape) && join->key_count == 1 && join->key_classes[0] == PS_INT;
}

#endif
