/*
 * On a CPU, a join's table with one key gives half of its buckets to a bitmap of the integer keys
 * that it holds, taken modulo the bitmap's size. Keys that lie close together make that exact, and
 * small enough to stay in the processor's cache.
 */
#ifndef PENSTOCK_KERNELS_CPU_JOIN_H
#define PENSTOCK_KERNELS_CPU_JOIN_H

#include "kernels/join.h"

struct key_bitmap {
    uint32_t *words;
    uint64_t mask;
};

PS_FN struct key_bitmap key_bitmap_of(const struct table *table)
{
    uint64_t words = (uint64_t)table->bucket_mask + 1;

    return (struct key_bitmap){table->buckets + words, words * 32 - 1};
}

PS_FN bool may_hold_key(struct key_bitmap bitmap, int64_t key)
{
    return bitmap.words[((uint64_t)key & bitmap.mask) / 32] >> (uint64_t)key % 32 & 1;
}

PS_FN bool has_key_bitmap(const struct ps_join *join, const struct table *table)
{
    return table->shape.key_count == 1 && join->key_count == 1 && join->key_classes[0] == PS_INT;
}

#endif
