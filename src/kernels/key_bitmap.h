/*
 * A join's table with one key has, after its buckets, as many words for a bitmap of the integer
 * keys that it holds, taken modulo the bitmap's size. It is small enough to stay in a processor's
 * cache. If the keys differ and all lie in the table's window, it also tells exactly which have one
 * match.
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

/* Returns whether its bit is new. */
PS_FN bool add_key(struct key_bitmap bitmap, int64_t key)
{
    uint32_t bit = 1u << (uint64_t)key % 32;

    return !(atomic_or32(&bitmap.words[((uint64_t)key & bitmap.mask) / 32], bit) & bit);
}

/* The table's window is the keys around its first record's, one for each bit. This is the lowest.
 */
PS_FN uint64_t window_start(const struct table *table)
{
    const struct ps_cell *first =
        (const struct ps_cell *)(table->records + sizeof(struct ps_record));

    return (uint64_t)first->bits - key_bitmap_of(table).mask / 2;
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
